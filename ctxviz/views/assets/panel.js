// Shows HTML that the server has escaped, and reports clicks and typed values as changes of selection.
// An update keeps what the reader has scrolled to, unfolded or half typed.

const all = (root, selector) => [...root.querySelectorAll(selector)];

const END = 1e9;

// A box that has shrunk is no longer at its end, though the reader has not moved.
const isFollowing = (box) =>
  "follow" in box.dataset && (box.scrollHeight - box.scrollTop - box.clientHeight < 4 || box.scrollTop === box.lastEnd);

function replace(root, html) {
  const scrolled = new Map(all(root, "[data-scroll]").map((e) => [e.dataset.scroll, isFollowing(e) ? END : e.scrollTop]));
  const toggled = new Map(all(root, "details[data-toggled]").map((e) => [e.dataset.name, e.open]));
  const targets = all(root, "[data-target]").map((e) => e.outerHTML);
  const focused = root.contains(document.activeElement) ? document.activeElement : null;
  const label = focused?.getAttribute("aria-label");
  const caret = focused?.selectionStart;

  root.innerHTML = html;

  for (const box of all(root, "[data-scroll]")) {
    const known = scrolled.has(box.dataset.scroll);
    for (const details of known ? all(box, "details") : []) restore(details, toggled);
    const wanted = scrolled.get(box.dataset.scroll) ?? ("follow" in box.dataset ? END : 0);
    box.scrollTop = wanted;
    if (wanted === END) box.lastEnd = box.scrollTop;
    const target = box.querySelector("[data-target]");
    if (target && !(known && targets.includes(target.outerHTML))) reveal(box, target.querySelector("mark") ?? target);
  }
  for (const details of all(root, "details.finding")) restore(details, toggled);
  const again = label && all(root, "[aria-label]").find((e) => e.getAttribute("aria-label") === label);
  if (again) {
    if (again.matches("input")) {
      again.value = focused.value;
      again.setSelectionRange(caret, caret);
    }
    again.focus({ preventScroll: true });
  }
}

function restore(details, toggled) {
  if (toggled.has(details.dataset.name)) {
    details.open = toggled.get(details.dataset.name);
    details.dataset.toggled = "";
  }
}

function reveal(box, target) {
  const top = target.getBoundingClientRect().top - box.getBoundingClientRect().top;
  if (top < 0 || top > box.clientHeight * 0.6) box.scrollTop += top - box.clientHeight / 4;
}

// A step to another call is shown at once, and answers to earlier clicks must not undo it.
const STEP_OUTRANKS_SERVER = 1500;
let step = 0;
for (const type of ["pointerdown", "popstate"]) {
  addEventListener(type, ({ target }) => target.closest?.("[data-step]") || (step = 0), { capture: true });
}

function update(root) {
  // Replacing a button while it is pressed would lose the click.
  if (root.matches(":active")) return setTimeout(update, 30, root);
  const { html, call, near } = root.given;
  const wanted = call && step && step !== call ? JSON.parse(near)[step] : html;
  if (wanted && root.shown !== wanted) replace(root, (root.shown = wanted));
}

function stepTo(call, root) {
  step = call;
  update(root);
  clearTimeout(root.timer);
  root.timer = setTimeout(() => ((step = 0), update(root)), STEP_OUTRANKS_SERVER);
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".ctxviz");
  root.given = data;
  update(root);
  // Controls that page through one view of a record stay in that view.
  const go = (control, changes) => setTriggerValue("go", { ...control.closest("[data-view]")?.dataset, ...changes });
  root.onclick = ({ target }) => {
    const button = target.closest("[data-go]");
    if (button) {
      const changes = JSON.parse(button.dataset.go);
      go(button, changes);
      if (button.closest("[data-reveal]")) document.querySelector(".pane")?.scrollIntoView({ block: "center" });
      if ("step" in button.dataset) stepTo(changes.call, root);
      else step = 0;
    } else if (target.closest("summary")) {
      target.closest("details").dataset.toggled = "";
    } else if (target.closest("[data-copy]")) {
      navigator.clipboard?.writeText(all(root, ".line").map((line) => line.textContent).join("\n"));
    }
  };
  root.onkeydown = ({ key, target, isComposing }) => {
    if (key === "Enter" && !isComposing && target.dataset.field) {
      go(target, { [target.dataset.field]: target.value });
    }
  };
}
