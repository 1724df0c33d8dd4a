function drawCell([text, classes, tint, standIn, kept, marks], index) {
  const cell = element("span", `si-token ${classes}`);
  cell.dataset.step = index;
  cell.style.setProperty("--tint", tint);
  if (standIn) cell.dataset.standIn = standIn;
  if (cell.classList.contains("si-part-start")) cell.append(element("b", "si-part-name"));
  const characters = [...text];
  withVisibleWhitespace(cell, characters.slice(0, kept ?? characters.length).join(""));
  if (kept !== null) cell.append(withVisibleWhitespace(element("del"), characters.slice(kept).join("")));
  for (const [markClasses, icon, title] of marks) {
    const mark = element("b", `si-mark ${markClasses}`);
    mark.dataset.icon = icon;
    mark.title = title;
    cell.append(mark);
  }
  return cell;
}

// Only cells that changed are drawn again, which keeps thousands of tokens smooth.
function drawCells(strip, cells) {
  const drawn = (strip.drawn ??= []);
  const nodes = [...strip.children];
  cells.forEach((cell, index) => {
    const signature = JSON.stringify(cell);
    if (drawn[index] === signature) return;
    drawn[index] = signature;
    if (nodes[index]) nodes[index].replaceWith(drawCell(cell, index));
    else strip.append(drawCell(cell, index));
  });
  nodes.slice(cells.length).forEach((node) => node.remove());
  drawn.length = cells.length;
}

function highlight(strip, step) {
  strip.querySelector(".si-selected")?.classList.remove("si-selected");
  const cell = strip.children[step];
  if (!cell) return;
  cell.classList.add("si-selected");
  const outOfView = cell.offsetTop < strip.scrollTop || cell.offsetTop + 28 > strip.scrollTop + strip.clientHeight;
  if (outOfView) strip.scrollTop = cell.offsetTop - strip.clientHeight / 2;
}

// Once for each stamp, so that a rerun does not undo the visitor's own scrolling.
function openAt(strip, stamp, index) {
  if (strip.openedAt === stamp) return;
  strip.openedAt = stamp;
  requestAnimationFrame(() => {
    strip.scrollTop = (strip.children[index]?.offsetTop ?? 0) - strip.clientHeight / 2;
  });
}

function moveByKey(event, strip) {
  const owner = event.target.closest?.("input, textarea, [role=slider], [role=tab], [role=radio], [role=radiogroup]");
  if (owner || event.altKey || event.ctrlKey || event.metaKey) return;
  const last = strip.children.length - 1;
  const stride = event.shiftKey ? 10 : 1;
  const targets = { ArrowLeft: selection.step - stride, ArrowRight: selection.step + stride };
  if (event.target === strip) Object.assign(targets, { Home: 0, End: last });
  if (!(event.key in targets)) return;
  event.preventDefault();
  select(Math.max(0, Math.min(last, targets[event.key])));
}

function offerSelectedText(strip, button, onChosen) {
  const chosen = document.getSelection();
  const range = chosen.rangeCount ? chosen.getRangeAt(0) : null;
  const text = range && strip.contains(range.commonAncestorContainer) ? range.toString() : "";
  button.hidden = !text;
  button.textContent = `Stop at ${JSON.stringify(text.length > 40 ? `${text.slice(0, 39)}…` : text)}`;
  button.onpointerdown = (event) => event.preventDefault(); // or the click would clear the selection first
  button.onclick = () => {
    onChosen(text);
    chosen.removeAllRanges();
  };
}

export default function ({ data, parentElement, setTriggerValue }) {
  const strip = parentElement.querySelector(".si-ribbon") ?? parentElement.appendChild(element("div", "si-ribbon"));
  strip.tabIndex = 0;
  strip.role = "group";
  strip.ariaLabel = data.label;
  drawCells(strip, data.cells);
  if (data.follow) strip.scrollTop = strip.scrollHeight;
  if (data.opensAt) openAt(strip, ...data.opensAt);
  if (!data.focus) return;

  strip.listening?.abort();
  const listening = (strip.listening = new AbortController());
  const { signal } = listening;
  strip.classList.add("si-selectable");
  strip.onclick = (event) => {
    const cell = event.target.closest(".si-token");
    if (cell) select(Number(cell.dataset.step));
  };
  document.addEventListener("keydown", (event) => moveByKey(event, strip), { signal });
  if (data.offersStop) {
    const button = parentElement.querySelector(".si-offer") ?? parentElement.appendChild(element("button", "si-offer"));
    const offer = () => offerSelectedText(strip, button, (text) => setTriggerValue("stop", text));
    document.addEventListener("selectionchange", offer, { signal });
    offer();
  }

  selection.listeners.set(strip, (step) => highlight(strip, step));
  const [stamp, step] = data.focus;
  select(stamp === selection.stamp ? selection.step : step);
  selection.stamp = stamp;
  return () => {
    listening.abort();
    selection.listeners.delete(strip);
  };
}
