const VISIBLE_PUSH = 0.04;

function action(text, onClick, className = "") {
  const button = element("button", className, text);
  button.onclick = onClick;
  return button;
}

// Up and down differ in their arrow and their underline, as well as in colour.
function drawPart(index, text, { parts }, { figures, pushes }, runWithout, alwaysFigure = false) {
  const [part, push] = [parts[index], pushes[index]];
  const direction = push >= VISIBLE_PUSH ? "si-up" : push <= -VISIBLE_PUSH ? "si-down" : "";
  const node = element("span", `si-why-part ${direction}`, text);
  node.dataset.part = index;
  node.style.setProperty("--push", Math.sqrt(Math.abs(push)));
  const figure = part.runs ? `${figures[index]} without` : figures[index];
  if (direction || alwaysFigure || figures[index] === "unknown") node.append(element("b", "", figure));
  node.title = part.runs ? `Without ${part.name}, EOS here: ${figures[index]}. ${part.note}` : part.note;
  if (part.runs) {
    Object.assign(node, { role: "button", tabIndex: 0, ariaLabel: `${node.title} Run without it` });
    node.onclick = () => document.getSelection().isCollapsed && runWithout(index);
    node.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      runWithout(index);
    };
  }
  return node;
}

function drawMessage({ role, part, pieces }, why, atStep, runWithout) {
  const text = element("div", "si-why-text");
  for (const [piece, index] of pieces) {
    if (index === null) text.append(element("span", "si-why-unmeasured", piece));
    else text.append(drawPart(index, piece, why, atStep, runWithout, index === atStep.lead));
  }
  if (!role) return [text];
  const label = element("div", "si-why-role");
  const isTintedWhole = pieces.some(([, index]) => index === part);
  label.append(part === null || isTintedWhole ? role : drawPart(part, role, why, atStep, runWithout, true));
  return [label, text];
}

function drawLead(data, atStep, step, trigger, runWithout) {
  const words = element("div");
  const place = element("small", "", `Why here? Step ${step}${atStep ? `, ${atStep.token}` : ""}. Select another token to see its reasons.`);
  words.append(element("strong", "", atStep?.sentence ?? "This step was not measured."), place);
  if (step !== data.closest) place.append(action(`Go to step ${data.closest}, ${data.closestIs}`, () => select(data.closest)));
  if (!atStep || (!data.isWhole && step !== data.measuredAt)) {
    place.append(action("Measure for this step", () => trigger("measure", { step })));
  }
  const canRun = Number.isInteger(atStep?.lead);
  return canRun ? [words, action("Run without it", () => runWithout(atStep.lead), "si-why-run")] : [words];
}

function drawLegend(isWhole, { parts }) {
  if (isWhole && !parts.some((part) => part.runs)) {
    return element("p", "si-note", "Try a prompt of several sentences, or add a system message under Conversation.");
  }
  const legend = element("p", "si-note si-why-legend");
  legend.append(element("span", "si-why-part si-up", "pushes EOS up"), element("span", "si-why-part si-down", "holds EOS down"));
  legend.append("Each figure is EOS without that part. Click a part to run the prompt without it.");
  if (!isWhole) legend.append(" Faint text was not measured by itself.");
  return legend;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const view = parentElement.querySelector(".si-why") ?? parentElement.appendChild(element("div", "si-why"));
  if (view.source !== data.why) {
    [view.source, view.why] = [data.why, JSON.parse(data.why)];
    // A run opens at its last token, which says little if it was cut. A token that the visitor chose stays selected.
    if (selection.step === data.lastStep) select(data.measuredAt);
  }
  const runWithout = (part) => setTriggerValue("without", { part });
  const [lead, prompt, all] = [element("div", "si-why-lead"), element("div", "si-why-prompt"), element("div", "si-why-all")];
  const details = element("details");
  details.open = view.querySelector("details")?.open ?? false;
  details.append(element("summary", "si-note", "Every part, with its figure"), all);
  prompt.tabIndex = 0;
  view.replaceChildren(lead, prompt, drawLegend(data.isWhole, view.why), details);

  const show = (step) => {
    const { why } = view;
    const atStep = why.steps[step];
    lead.replaceChildren(...drawLead(data, atStep, step, setTriggerValue, runWithout));
    prompt.hidden = details.hidden = !atStep;
    if (!atStep) return;
    prompt.replaceChildren(...why.messages.flatMap((message) => drawMessage(message, why, atStep, runWithout)));
    all.replaceChildren(
      ...why.parts.map((part, index) => {
        const row = element("div");
        row.append(drawPart(index, part.name, why, atStep, runWithout, true), element("span", "si-note", ` ${part.note}`));
        return row;
      }),
    );
    // In a long prompt, bring the part that the sentence names into view.
    const named = prompt.querySelector(`[data-part="${atStep.lead}"]`);
    if (named) prompt.scrollTop = named.offsetTop - prompt.clientHeight / 2;
  };
  view.unlink?.();
  selection.listeners.set(view, show);
  show(selection.step);
  return (view.unlink = () => selection.listeners.delete(view));
}
