// A text box sends its value when it loses the focus. A click from a screen reader does not move the focus.
window.stopInspectorCommitsTyping ??= addEventListener("click", ({ target }) => {
  const box = document.activeElement;
  if (target.closest?.(".stButton") && box.matches(".stTextArea textarea, .stTextInput input")) box.blur();
}, true) ?? true;
