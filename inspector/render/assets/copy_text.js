// Copies a text as soon as it arrives, while the click that asked for it still counts as the visitor's.
async function copy(text, parent) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page that is served over plain HTTP has no navigator.clipboard.
    const box = parent.appendChild(element("textarea"));
    const focused = document.activeElement;
    box.value = text;
    box.select();
    const isCopied = document.execCommand("copy");
    box.remove();
    focused?.focus();
    return isCopied;
  }
}

export default function ({ data, parentElement }) {
  const root = parentElement.querySelector(".si-copy") ?? parentElement.appendChild(element("div", "si-copy"));
  if (root.dataset.stamp === data.stamp) return;
  root.dataset.stamp = data.stamp;
  root.setAttribute("role", "status");
  const attempt = async () => {
    if (await copy(data.text, root)) return root.replaceChildren(element("p", "si-note", "Copied."));
    const again = element("button", "", "Copy it now");
    again.onclick = attempt;
    const why = element("p", "si-note", "The browser did not allow copying. ");
    why.append(again);
    root.replaceChildren(why, element("div", "si-text", data.text));
  };
  attempt();
}
