// Puts a code editor over the form's text area, and marks the lines that the checks name.
(() => {
  const area = document.getElementById("source");
  const holder = document.getElementById("editor");
  ace.config.set("useStrictCSP", true);
  area.hidden = true;
  holder.hidden = false;
  const editor = ace.edit(holder, {
    value: area.value,
    mode: "ace/mode/python",
    wrap: true,
    useWorker: false,
    showPrintMargin: false,
  });
  editor.setOptions({ enableKeyboardAccessibility: true, textInputAriaLabel: "Program source" });
  const rehearsal = document.getElementById("rehearsal");
  const unrehearsed = [...(rehearsal?.cloneNode(true).childNodes ?? [])];
  editor.session.on("change", () => {
    area.value = editor.getValue();
    rehearsal?.replaceChildren(...unrehearsed); // its figures were those of another draft
    for (const result of document.querySelectorAll("[data-tried]")) result.style.visibility = "hidden";
    area.dispatchEvent(new Event("input", { bubbles: true }));
  });

  const rehearse = () => document.getElementById("rehearse")?.click();
  editor.commands.addCommand({ name: "rehearse", bindKey: { win: "Ctrl-Enter", mac: "Cmd-Enter" }, exec: rehearse });

  function annotate() {
    const findings = [...document.querySelectorAll("#checks [data-line]")];
    const annotation = ({ dataset, textContent: text }) => ({ row: dataset.line - 1, type: dataset.severity, text });
    editor.session.setAnnotations(findings.map(annotation));
  }
  annotate();
  document.body.addEventListener("htmx:afterSettle", annotate);
  document.addEventListener("click", (event) => {
    const line = event.target.closest("[data-line]")?.dataset.line;
    if (!line) return;
    editor.gotoLine(Number(line));
    editor.focus();
  });

  // What was typed since the last check would otherwise be lost with the page.
  const saved = area.value;
  let submitted = false;
  area.form.addEventListener("submit", () => (submitted = true));
  addEventListener("pagehide", () => {
    if (submitted || area.value === saved) return;
    sessionStorage.setItem(location.href, area.value);
  });
  const unsent = sessionStorage.getItem(location.href);
  sessionStorage.removeItem(location.href);
  if (unsent && unsent !== area.value) addEventListener("load", () => editor.setValue(unsent, -1));
})();
