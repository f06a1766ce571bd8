// Keeps open pages current. The socket only hints that something changed; the page then reads itself again.
(() => {
  const POLL_MS = 15000;
  const REST_MS = 50;
  const INBOX = "-1"; // as in workers/push.py
  const lanes = () => document.querySelector("main").dataset.lanes.split(" ").filter(Boolean);
  const touched = new WeakSet();
  let anythingTyped = false;
  document.addEventListener("input", (event) => {
    touched.add(event.target);
    anythingTyped = true;
  });

  const isTyped = (node) =>
    touched.has(node) || (node === document.activeElement && node.matches("input, textarea, select"));
  const keepingWhatThePersonDid = {
    callbacks: {
      beforeNodeMorphed: (old, fresh) =>
        !(old.nodeType === Node.ELEMENT_NODE && (isTyped(old) || old.isEqualNode(fresh))),
      beforeAttributeUpdated: (name, node) => !(name === "open" && node.matches("details")),
    },
  };

  let busy = false;
  let wanted = null;
  async function refresh(whole) {
    wanted = wanted || whole;
    if (busy) return;
    busy = true;
    while (wanted !== null) {
      const page = location.href;
      const address = wanted ? page : document.body.dataset.frame;
      wanted = null;
      try {
        const headers = { "X-Live": "1", "X-Team": document.body.dataset.team };
        const response = await fetch(address, { headers, cache: "no-store" });
        const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
        const signedOut = response.redirected && new URL(response.url).pathname === "/sign-in/";
        document.getElementById("signed-out").hidden = !(signedOut && anythingTyped);
        if (signedOut) anythingTyped || location.reload();
        else if (response.redirected && address === page) location.assign(response.url);
        else if (response.redirected || [403, 404].includes(response.status)) location.reload();
        else if (response.ok && page === location.href) morph(fresh);
      } catch {
        // Offline. The socket's return, or the next poll, catches up.
      }
      await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
    busy = false;
  }

  // A rendering that teammates share has no one's CSRF token or form key, and a new sign-in changes the token.
  function addTokens(root) {
    const token = document.cookie.match(/(?:^|; )mstar_csrf=(\w+)/)?.[1];
    if (token) for (const input of root.querySelectorAll("[name=csrfmiddlewaretoken]")) input.value = token;
    for (const input of root.querySelectorAll("[name=form_key][value=unset]")) input.value = document.body.dataset.formKey;
  }
  document.addEventListener("submit", (event) => addTokens(event.target));
  document.addEventListener("htmx:confirm", () => addTokens(document));

  function morph(fresh) {
    addTokens(fresh);
    for (const region of document.querySelectorAll("[data-live]")) {
      const replacement = fresh.getElementById(region.id);
      if (!replacement) continue;
      Idiomorph.morph(region, replacement, keepingWhatThePersonDid);
      htmx.process(document.getElementById(region.id));
    }
  }

  const catchUp = () => refresh(lanes().length > 0);

  function listen(delay) {
    const socket = new WebSocket(`${location.protocol.replace("http", "ws")}//${location.host}/ws/?lanes=${lanes().join(",")}`);
    socket.onopen = () => {
      delay = 250;
      document.body.dataset.socket = "open";
      catchUp();
    };
    socket.onmessage = (message) => {
      const changed = JSON.parse(message.data).lanes.map(String);
      const whole = lanes().some((lane) => lane === "*" || changed.includes(lane));
      if (!document.hidden && (whole || changed.includes(INBOX))) refresh(whole);
    };
    socket.onclose = () => {
      document.body.dataset.socket = "closed";
      catchUp();
      setTimeout(() => listen(Math.min(2 * delay, 8000)), delay);
    };
  }

  if (document.body.dataset.frame) {
    listen(250);
    setInterval(() => document.hidden || catchUp(), POLL_MS);
    setInterval(() => document.querySelector("[data-soon]") && catchUp(), 1000);
    addEventListener("online", catchUp);
    document.addEventListener("visibilitychange", () => document.hidden || catchUp());
  }

  // A box keeps its state in this tab, when another form of the page loads it anew.
  const remembered = (box) => `${location.pathname} ${box.name} ${box.value}`;
  for (const box of document.querySelectorAll("[data-remember]")) {
    if (sessionStorage.getItem(remembered(box)) !== "false") continue;
    box.checked = false;
    touched.add(box);
  }
  document.addEventListener("change", ({ target: box }) => {
    if (box.matches("[data-remember]")) sessionStorage.setItem(remembered(box), box.checked);
  });

  // An empty setting shows the value that the chosen preset gives it.
  document.addEventListener("change", ({ target: preset }) => {
    if (preset.name !== "preset") return;
    for (const field of preset.form.querySelectorAll("[data-presets]")) {
      const value = JSON.parse(field.dataset.presets)[preset.value];
      if (field.options) field.options[0].text = value;
      else field.placeholder = value;
    }
  });

  htmx.defineExtension("morph", {
    isInlineSwap: (style) => style === "morph",
    handleSwap: (style, target, fragment) =>
      style === "morph" && Idiomorph.morph(target, fragment.firstElementChild, keepingWhatThePersonDid),
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("[type=checkbox], [type=radio]")) event.preventDefault();
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (event.target.closest("input, textarea, select")) return event.key === "Escape" && event.target.blur();
    const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (!target) return;
    event.preventDefault();
    target.click();
  });

  document.addEventListener("click", (event) => {
    const { confirm: question, needs } = event.target.closest("button")?.dataset ?? {};
    const field = needs && document.getElementById(needs);
    if (field && !field.value.trim()) {
      event.preventDefault();
      field.focus();
    } else if (question && !confirm(question)) event.preventDefault();
  });
})();
