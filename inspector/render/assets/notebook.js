// Where the notebook lets a frame see its own element, it takes the height of its content and the notebook's theme.
if (window.frameElement) {
  const frame = window.frameElement;
  const main = document.querySelector("main");
  new ResizeObserver(() => (frame.style.height = `${Math.ceil(main.getBoundingClientRect().height) + 2}px`)).observe(main);
  const followTheme = () => {
    const [red, green, blue] = (parent.getComputedStyle(frame).color.match(/[\d.]+/g) ?? []).map(Number);
    // The same scheme on both sides keeps the frame transparent.
    frame.style.colorScheme = document.documentElement.style.colorScheme = red + green + blue > 384 ? "dark" : "light";
  };
  followTheme();
  setInterval(followTheme, 1000); // notebooks have no common event for a change of theme
}
