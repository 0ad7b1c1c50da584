// Waits for the server to say that the page is out of date, and then asks for it again.

const QUIET_AFTER_A_CLICK = 600;
const RETRY = 2000;

let acted = -Infinity;
for (const type of ["pointerdown", "pointerup", "click", "keydown"]) {
  const note = ({ key }) => [undefined, "Enter", " "].includes(key) && (acted = performance.now());
  document.addEventListener(type, note, { capture: true });
}

// If a click leads to another page, a request that still names this one pulls the visitor back.
const isQuiet = () =>
  performance.now() - acted > QUIET_AFTER_A_CLICK &&
  !document.hidden &&
  document.querySelector("[data-test-script-state=notRunning][data-test-connection-state=CONNECTED]");

// A server that was restarted, or has forgotten a sleeping laptop, ignores the request of a fragment.
// This has Streamlit ask for the whole page, as it does after Back.
const askAfresh = () => dispatchEvent(new PopStateEvent("popstate"));

export default function ({ data, parentElement, setTriggerValue }) {
  parentElement.stop?.();
  let socket, timer;

  function ask(request) {
    const asks = isQuiet();
    if (asks) request();
    timer = setTimeout(ask, asks ? RETRY : 50, request);
  }

  function listen(request) {
    socket = new WebSocket(new URL(data.url, location).href.replace("http", "ws"));
    socket.onmessage = () => ask(request);
    socket.onclose = () => {
      clearTimeout(timer);
      timer = setTimeout(listen, RETRY, askAfresh);
    };
  }

  listen(() => setTriggerValue("outdated", data.url));
  return (parentElement.stop = () => {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
  });
}
