// Streamlit adds a history entry whenever the query changes, so Back would step through every edit.
// Only a move to another page should add one. "/inspect" is another name for the first page.
if (!Object.hasOwn(history, "pushState")) {
  const { pushState, replaceState } = History.prototype;
  const page = (address) => new URL(address, location).pathname.replace(/\/(inspect)?$/, "");
  let clickedAt = location.href;
  addEventListener("click", () => (clickedAt = location.href), true);

  history.pushState = (state, title, address) => {
    if (page(address) === page(location)) return replaceState.call(history, state, title, address);
    // The next page's query can arrive before its path, and so land on the entry that is being left.
    const isOverwritten = new URL(address, location).search === location.search && page(clickedAt) === page(location);
    if (isOverwritten) replaceState.call(history, history.state, "", clickedAt);
    pushState.call(history, state, title, address);
    clickedAt = location.href;
  };
}
