// Asks the server, again and again, whether the page is out of date.
//
// Streamlit's own timer also fires just after a click. If the click leads to another page, that request
// still names this one, and pulls the visitor back. This timer keeps quiet then, and in a hidden tab.

const QUIET_AFTER_A_CLICK = 600;

export default function ({ data: { milliseconds }, parentElement, setTriggerValue }) {
  parentElement.stop?.();
  const listening = new AbortController();
  let acted = -Infinity;
  const noteAction = ({ key }) => {
    if (key === undefined || key === "Enter" || key === " ") acted = performance.now();
  };
  for (const type of ["pointerdown", "pointerup", "click", "keydown"]) {
    document.addEventListener(type, noteAction, { capture: true, signal: listening.signal });
  }
  const timer = setInterval(() => {
    const busy = document.querySelector("[data-test-script-state]:not([data-test-script-state=notRunning])");
    if (busy || document.hidden || performance.now() - acted < QUIET_AFTER_A_CLICK) return;
    setTriggerValue("beat", { query: location.search });
  }, milliseconds);
  return (parentElement.stop = () => {
    clearInterval(timer);
    listening.abort();
  });
}
