// Draws nothing. Tells the server once the browser has painted the page that it is on.
export default function ({ setStateValue }) {
  requestAnimationFrame(() => setTimeout(() => setStateValue("painted", true)));
}
