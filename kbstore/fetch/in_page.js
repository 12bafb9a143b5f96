// Runs in each page before the page's own scripts. It lets kbstore tell when they are done, and read what they drew.
(() => {
  const { setTimeout: later, clearTimeout: cancel } = window;
  const timers = new Set();
  const shadowRoots = [];
  let hasWorker = false;
  let changed = performance.now();
  const observer = new MutationObserver(() => (changed = performance.now()));
  const watch = (root) => observer.observe(root, { childList: true, subtree: true, characterData: true });
  watch(document);

  for (const name of ["setTimeout", "setInterval"]) {
    const original = window[name];
    window[name] = (action, delay, ...rest) => {
      const id = original(action, delay, ...rest);
      if (!(delay > 2000)) {
        timers.add(id);
        if (name === "setTimeout") later(() => timers.delete(id), delay);
      }
      return id;
    };
  }
  window.clearTimeout = window.clearInterval = (id) => (timers.delete(id), cancel(id));
  window.Worker = new Proxy(Worker, { construct: (...call) => ((hasWorker = true), Reflect.construct(...call)) });
  window.open = () => null;

  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    shadowRoots.push(root);
    watch(root);
    return root;
  };

  const text = () => [document.body, ...shadowRoots].map((root) => root?.innerText ?? root?.textContent).join("").trim();

  function html() {
    // Declared shadow roots were made by the parser, and not by a call.
    const roots = new Set(shadowRoots);
    const gather = (root) => {
      for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.add(element.shadowRoot);
    };
    gather(document);
    roots.forEach(gather);
    const page = document.documentElement;
    const content = page.getHTML ? page.getHTML({ shadowRoots: [...roots] }) : page.innerHTML;
    let whole = page.cloneNode(false).outerHTML.replace("</html>", "") + content;
    for (const frame of document.querySelectorAll("iframe:not([srcdoc])")) {
      const body = /^(about:|javascript:|$)/.test(frame.src) && frame.contentDocument?.body;
      if (body && body.innerText.trim()) {
        const copy = frame.cloneNode(false);
        copy.srcdoc = body.innerHTML;
        whole = whole.replace(frame.outerHTML, () => copy.outerHTML);
      }
    }
    return `<!doctype html>${whole}`;
  }

  // Resolves once the page has been still for a moment, or after `longest` milliseconds.
  async function look(stillFor, longest) {
    const started = performance.now();
    let isStill = false;
    while (!isStill && performance.now() - started < longest) {
      await new Promise((resolve) => later(resolve, 15));
      const now = performance.now();
      const isBusy = timers.size > 0 || hasWorker || document.readyState !== "complete";
      isStill = !isBusy && now - Math.max(changed, started) >= stillFor;
    }
    return { isStill, text: text(), isLoaded: document.readyState === "complete" };
  }

  Object.defineProperty(window, "__kbstore", { value: { look, html } });
})();
