// Forms from lists of fields. The API does the checking, and its refusal is shown in the form.
import { change } from "../lib/api.js";
import { usePolled } from "../lib/live.js";
import { html, useId, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { Problem } from "./basics.js";
import { Dialog } from "./dialog.js";
import { Icon } from "./icons.js";
import { toast } from "./toast.js";

/** For a field that becomes one segment of a path, where a slash or dots would lead to another resource. */
export const SEGMENT = {
  required: true,
  pattern: String.raw`(?!\.\.?$)[^\/]+`,
  title: "An ID alone, with no slash, and not . or ..",
};

function Field({ field: { label, hint, options, suggestions, value, half, when, ...attributes } }) {
  const id = useId();
  const common = { ...attributes, id, "aria-describedby": hint && `${id}-hint` };
  let input;
  if (options) {
    const choice = ([key, text]) =>
      html`<option value=${key} defaultSelected=${key === value}>${text}</option>`;
    input = html`<select ...${common}>${Object.entries(options).map(choice)}</select>`;
  } else if (attributes.rows) {
    input = html`<textarea ...${common} defaultValue=${value} spellcheck=${false} />`;
  } else if (attributes.type === "checkbox") {
    input = html`<input ...${common} defaultChecked=${value} />`;
  } else {
    const list = suggestions && `${id}-list`;
    const choices = suggestions?.map((text) => html`<option value=${text} />`);
    input = html`<input step="any" ...${common} defaultValue=${value} list=${list} autocomplete="off" />
      ${list && html`<datalist id=${list}>${choices}</datalist>`}`;
  }
  return html`<div class="field ${half ? "half" : ""} ${attributes.type === "checkbox" ? "tick" : ""}">
    <label for=${id}>${label}</label>
    ${input} ${hint && html`<small id="${id}-hint">${hint}</small>`}
  </div>`;
}

/** Fields that are left empty are left out. */
function valuesOf(form) {
  const read = { checkbox: (input) => input.checked, number: (input) => input.valueAsNumber };
  const filled = [...form.elements].filter((input) => input.name && input.value !== "");
  return Object.fromEntries(filled.map((input) => [input.name, read[input.type]?.(input) ?? input.value]));
}

/** What the form holds. It is read after each render too, since a field that appears brings its default. */
function useFilling(form) {
  const [filling, setFilling] = useState({ values: {} });
  function reread() {
    const valid = [...form.current.elements].every((input) => input.validity.valid);
    const now = { values: valuesOf(form.current), valid };
    if (JSON.stringify(now) !== JSON.stringify(filling)) setFilling(now);
  }
  useLayoutEffect(reread);
  return { ...filling, reread };
}

const Outlook = ({ outlook: { data, error, pending } }) =>
  error
    ? html`<${Problem} error=${error} />`
    : html`<p class="notice ${data?.danger ? "bad" : "info"}" role="status" aria-busy=${pending}>
        ${data?.text ?? "Counting…"}
      </p>`;

/**
 * `fields` is a list, or a function of the values. A field's `when` says whether it applies.
 * `preview(values, signal)` gives `{text, danger, nothing}`, and the form waits for it.
 * `run(values, send, preview)` may give a sentence to show. `send` is `change`, until the form is cancelled.
 */
export function Form({ fields = [], submit, danger, preview, run, onDone, onCancel, children }) {
  const form = useRef();
  const request = useRef();
  const { values, valid, reread } = useFilling(form);
  const [{ busy, error }, setOutcome] = useState({});
  const previewing = Boolean(preview && valid);
  const outlook = usePolled(
    (signal) => preview(values, signal),
    previewing && !busy && JSON.stringify(values),
  );
  const abort = () => request.current?.abort();
  useLayoutEffect(() => abort, []);
  async function onSubmit(event) {
    event.preventDefault();
    if (busy) return;
    setOutcome({ busy: true });
    const { signal } = (request.current = new AbortController());
    const send = (method, path, body) => change(method, path, body, signal);
    try {
      const said = await run(valuesOf(form.current), send, outlook.data);
      if (typeof said === "string") toast(said);
      setOutcome({});
      onDone?.();
    } catch (error) {
      setOutcome(signal.aborted ? {} : { error });
      if (signal.aborted) toast(error.message, "warn");
    }
  }
  const cancel = onCancel ?? (busy && abort);
  const waiting = previewing && (outlook.pending || !outlook.data || outlook.data.nothing);
  return html`<form ref=${form} onSubmit=${onSubmit} onInput=${reread}>
    ${children && html`<p>${children}</p>`}
    ${(Array.isArray(fields) ? fields : fields(values))
      .filter((field) => field.when?.(values) ?? true)
      .map((field) => html`<${Field} key=${field.name} field=${field} />`)}
    ${previewing && html`<${Outlook} outlook=${outlook} />`}
    <${Problem} error=${error} />
    <div class="actions">
      ${cancel && html`<button type="button" onClick=${cancel}>Cancel</button>`}
      <button class="primary ${danger || outlook.data?.danger ? "bad" : ""}" aria-busy=${busy} disabled=${waiting}>
        ${submit}
      </button>
    </div>
  </form>`;
}

/** A button that opens a form in a dialog. A `hidden` one lets a dialog that is open run its course. */
export function Action({ label, icon, kind, hidden, title = label, submit = label, ...form }) {
  const [open, setOpen] = useState(false);
  const close = () => setOpen(false);
  const opener = html`<button class=${kind} onClick=${() => setOpen(true)}>
    ${icon && html`<${Icon} name=${icon} />`}${label}
  </button>`;
  return html`${!hidden && opener}
  ${
    open &&
    html`<${Dialog} title=${title} onClose=${close}>
      <${Form} ...${form} submit=${submit} onDone=${close} onCancel=${close} />
    <//>`
  }`;
}

/** Reads a text area that has one key=value on each line. */
export function readPairs(noun, text = "") {
  const pairs = new Map();
  for (const line of text.split("\n").filter((line) => line.trim())) {
    const at = line.indexOf("=");
    if (at < 0) throw new Error(`The ${noun} "${line}" needs the form key=value.`);
    const key = line.slice(0, at).trim();
    if (pairs.has(key)) throw new Error(`The ${noun} "${key}" is given twice, and a key has only one value.`);
    pairs.set(key, line.slice(at + 1).trim());
  }
  return Object.fromEntries(pairs);
}
