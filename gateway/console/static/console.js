// Keeps a page up to date by fetching it again, and adds keyboard shortcuts.

const main = /** @type {HTMLElement} */ (document.getElementById("main"));

/**
 * What each step is writing, by its path. The reply is also under "".
 * @type {Map<string, string>}
 */
const texts = new Map();
/** @type {EventSource | undefined} */
let events;
let following = "";
let timer = 0;
let fetching = false;
let stale = false;

/** @param {string} url */
async function load(url) {
  const response = await fetch(url, { headers: { "Tutti-Refresh": "1" } });
  if (response.redirected) location.reload(); // The session has ended.
  if (!response.ok || response.redirected) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @param {Node} node */
const keyOf = (node) => node.nodeName + (node instanceof Element ? node.getAttribute("id") : "");

/**
 * Makes old look like fresh, keeping focus, typed text and open sections.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep]")) return;
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old.matches("[data-stream]")) return;
  const wanted = new Set([...fresh.childNodes].map(keyOf));
  const moreCards = fresh.querySelector(".card");
  let next = old.firstChild;
  const dropNext = () => {
    const gone = next;
    next = gone?.nextSibling ?? null;
    // A settled card keeps its place, so that another never slides under a finger.
    if (gone instanceof HTMLElement && gone.matches(".card") && moreCards) gone.inert = true;
    else gone?.remove();
  };
  for (const child of [...fresh.childNodes]) {
    while (next && !wanted.has(keyOf(next))) dropNext();
    if (next && keyOf(next) === keyOf(child)) {
      morph(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
  while (next) dropNext();
}

/**
 * Keeps the end of the chat in view, if it was.
 * @param {() => void} change
 */
function pinned(change) {
  const atEnd = innerHeight + scrollY > document.body.scrollHeight - 80;
  change();
  for (const element of main.querySelectorAll("[data-stream]")) {
    const text = texts.get(element.getAttribute("data-stream") ?? "") ?? "";
    element.textContent = element.matches(".peek") ? text.slice(-90) : text;
  }
  if (atEnd && main.matches(".page-chat")) scrollTo(0, document.body.scrollHeight);
}

async function refresh() {
  stale = fetching;
  if (fetching) return;
  fetching = true;
  const fresh = await load(location.href).catch(() => undefined);
  document.getElementById("offline")?.toggleAttribute("hidden", !!fresh);
  pinned(() => {
    for (const id of ["main", "nav"]) {
      const [old, now] = [document.getElementById(id), fresh?.getElementById(id)];
      if (old && now) morph(old, now);
    }
  });
  fetching = false;
  watch();
}

/** Polls and follows as the page asks. A hidden page holds no connection. */
function watch() {
  const [poll, run] = document.hidden ? [0, ""] : [Number(main.dataset.poll), main.dataset.follow ?? ""];
  clearTimeout(timer);
  if (poll) timer = setTimeout(refresh, stale ? 100 : poll);
  if (run === following) return;
  following = run;
  events?.close();
  texts.clear();
  if (!run) return;
  events = new EventSource(`/console/runs/${run}/events`);
  events.onopen = refresh;
  events.onmessage = (message) => {
    /** @type {{type: string, path?: string, text?: string, append?: boolean, reply?: boolean}} */
    const { type, path = "", text = "", append, reply } = JSON.parse(message.data);
    if (type === "wait_opened" || type === "tool_called") texts.delete(""); // That was no reply after all.
    if (type !== "text") return refresh();
    pinned(() => {
      const whole = append ? (texts.get(path) ?? "") + text : text;
      texts.set(path, whole);
      if (reply) texts.set("", whole);
    });
  };
}

/** Carries on a search whose page came back short. */
async function lookFurther() {
  const rows = document.getElementById("rows");
  for (;;) {
    const more = document.querySelector("a[data-short]");
    if (!rows || !(more instanceof HTMLAnchorElement) || rows.children.length >= 25) return;
    more.textContent = "Looking further back…";
    const fresh = await load(more.href);
    rows.append(...(fresh.getElementById("rows")?.children ?? []));
    more.replaceWith(fresh.getElementById("more") ?? "");
  }
}

function openTarget() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e instanceof HTMLElement);

let lastKey = "";
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !(target instanceof HTMLElement)) return;
  if (target.matches("input, textarea, select")) {
    if (key === "Escape") target.blur();
    if (key === "Enter" && !event.shiftKey && target.matches(".composer textarea")) {
      event.preventDefault();
      target.closest("form")?.requestSubmit();
    }
    return;
  }
  if (lastKey === "g") {
    all(`[data-key="${CSS.escape(key)}"]`)[0]?.click();
  } else if (key === "/") {
    event.preventDefault();
    all('[aria-keyshortcuts="/"]')[0]?.focus();
  } else if (key === "j" || key === "k") {
    const stops = all("main .cover, main summary, .page-inbox .card footer a");
    stops[Math.max(0, stops.indexOf(target) + (key === "j" ? 1 : -1))]?.focus();
  }
  lastKey = key;
});
addEventListener("hashchange", openTarget);
document.addEventListener("visibilitychange", () => (document.hidden || !Number(main.dataset.poll) ? watch() : refresh()));

document.querySelector("#nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
if (main.matches(".page-chat")) scrollTo(0, document.body.scrollHeight);
openTarget();
watch();
lookFurther();
