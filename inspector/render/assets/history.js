// Streamlit adds a history entry whenever the query changes, so Back would step through every edit.
// Only a move to another page should add one. "/inspect" is another name for the first page.
if (!Object.hasOwn(history, "pushState")) {
  const page = (address) => new URL(address, location).pathname.replace(/\/(inspect)?$/, "");
  history.pushState = (state, title, address) => {
    const method = page(address) === page(location) ? "replaceState" : "pushState";
    History.prototype[method].call(history, state, title, address);
  };
}
