// Draws nothing. Tells the server once the browser has painted the page that it is on.
export default function ({ setStateValue }) {
  let timer;
  // When several charts wait, Streamlit reruns only one of those that ask together, so each asks until it is drawn.
  const tell = () => {
    setStateValue("painted", Date.now());
    timer = setTimeout(tell, 1000);
  };
  const frame = requestAnimationFrame(() => (timer = setTimeout(tell)));
  return () => {
    cancelAnimationFrame(frame);
    clearTimeout(timer);
  };
}
