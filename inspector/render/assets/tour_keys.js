// A control that keeps the focus would take the arrow keys that turn the scenes.
if (!window.stopInspectorTourKeys) {
  window.stopInspectorTourKeys = true;
  const release = () => setTimeout(() => document.activeElement.closest(".st-key-tour") && document.activeElement.blur());
  const isTextBox = (node) => node.matches("input[type=text]");
  addEventListener("click", ({ target, detail }) => detail && !isTextBox(target) && release(), true);
  addEventListener("pointerup", () => document.activeElement.matches("[type=range], [role=slider]") && release(), true);
  addEventListener("keydown", ({ target, key }) => {
    if (!target.closest?.(".st-key-tour")) return;
    if (key === "Enter" && isTextBox(target)) release();
    // Sliders, text and lists of choices need the arrows. A switch does not, but Streamlit ignores shortcuts there.
    const button = { ArrowLeft: "previous", ArrowRight: "next" }[key];
    if (button && target.matches("input[type=checkbox]")) document.querySelector(`.st-key-${button}_scene button`).click();
  }, true);
}
