// Asks the server whether the page is out of date: at once when the pulse changes, and otherwise less and
// less often, for what only time changes.
//
// It keeps quiet just after a click, which Streamlit's own timer would not. If the click leads to another
// page, a request that still names this one pulls the visitor back.

const TICK = 250;
const QUIET_AFTER_A_CLICK = 600;
const LONGEST_PAUSE = 5200;

export default function ({ data, parentElement, setTriggerValue }) {
  parentElement.stop?.();
  const stopped = new AbortController();
  const now = () => performance.now();
  let [acted, stirred, asked, answered] = [-Infinity, now(), now(), null];

  const noteAction = ({ key }) => {
    if (key === undefined || key === "Enter" || key === " ") acted = stirred = now();
  };
  for (const type of ["pointerdown", "pointerup", "click", "keydown"]) {
    document.addEventListener(type, noteAction, { capture: true, signal: stopped.signal });
  }

  async function tick() {
    const pulse = await fetch(data.pulse, { cache: "no-store" }).then((reply) => reply.text(), () => answered);
    const busy = document.querySelector("[data-test-script-state]:not([data-test-script-state=notRunning])");
    if (pulse !== answered) stirred = now();
    if (busy || stopped.signal.aborted || now() - acted < QUIET_AFTER_A_CLICK) return;
    if (pulse !== answered || now() - asked > Math.min((now() - stirred) / 3, LONGEST_PAUSE)) {
      [asked, answered] = [now(), pulse];
      setTriggerValue("beat", { query: location.search });
    }
  }

  (async () => {
    while (!stopped.signal.aborted) {
      await new Promise((resume) => setTimeout(resume, TICK));
      if (!document.hidden) await tick();
    }
  })();
  return (parentElement.stop = () => stopped.abort());
}
