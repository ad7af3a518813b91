// What changes a subscription's backlog: purge, seek, snapshots and sending dead letters back.
import { call, change, control, rest } from "../lib/api.js";
import { count, dateTime, plural, sum } from "../lib/format.js";
import { idOf, projectNameOf } from "../lib/names.js";
import { html } from "../lib/preact.js";
import { Action, SEGMENT } from "../parts/form.js";
import { toast } from "../parts/toast.js";

const PAST_EVERY_MESSAGE = { time: "9999-12-31T00:00:00Z" };

export const DEAD_LETTER_KEY = "CloudPubSubDeadLetterSourceSubscription";

export const isDeadLetter = (message) => DEAD_LETTER_KEY in (message.attributes ?? {});

export const SEEK_TIME = {
  name: "time",
  label: "Local time",
  type: "datetime-local",
  step: 1,
  required: true,
  when: ({ target }) => target === "time",
};

const unacked = (amount) => plural(amount, "unacknowledged message");

/** For either product. It carries its `request`, so that the seek is the one that was shown. */
export async function previewSeek(name, request, signal) {
  const effect = await call("POST", control(name, ":previewSeek"), request, signal);
  const { dropped, restored, kept } = effect;
  const text = `Drops ${unacked(dropped)}, brings back ${count(restored)} and keeps ${count(kept)}.`;
  return { ...effect, request, text, danger: dropped > 0 };
}

/** Counts once more, since messages may have come since the preview. */
async function seek(name, request, send) {
  const effect = await send("POST", control(name, ":previewSeek"), request);
  await send("POST", rest(name, ":seek"), request);
  return effect;
}

export function Purge({ name }) {
  async function preview(_, signal) {
    const { dropped } = await previewSeek(name, PAST_EVERY_MESSAGE, signal);
    return { text: `Drops ${unacked(dropped)}.`, danger: dropped > 0 };
  }
  async function run(_, send) {
    const { dropped } = await seek(name, PAST_EVERY_MESSAGE, send);
    return `Purged ${idOf(name)}: dropped ${plural(dropped, "message")}.`;
  }
  return html`<${Action} label="Purge" title="Purge ${idOf(name)}?" danger preview=${preview} run=${run}>
    Every message in this subscription is marked as acknowledged. Other subscriptions keep theirs.
  <//>`;
}

export function Seek({ name, snapshots }) {
  const targets = {
    ago: "Some minutes ago",
    time: "A time",
    ...Object.fromEntries(snapshots.map((snapshot) => [snapshot.name, `Snapshot ${idOf(snapshot.name)}`])),
  };
  const fields = [
    { name: "target", label: "Seek to", options: targets },
    {
      name: "minutes",
      label: "Minutes",
      type: "number",
      value: 10,
      min: 0,
      max: 1e7,
      required: true,
      when: ({ target = "ago" }) => target === "ago",
    },
    SEEK_TIME,
  ];
  async function preview({ target, minutes, time }, signal) {
    // The server's time may be far from the browser's.
    if (target === "ago")
      time = Date.parse((await call("GET", control("clock"), null, signal)).now) - minutes * 60_000;
    const request = time ? { time: new Date(time).toISOString() } : { snapshot: target };
    const where = time ? dateTime(time) : `snapshot ${idOf(target)}`;
    const outlook = await previewSeek(name, request, signal);
    return { ...outlook, where, text: `To ${where}. ${outlook.text}` };
  }
  async function run(_, send, { request, where }) {
    const { dropped, restored } = await seek(name, request, send);
    return `Moved ${idOf(name)} to ${where}: dropped ${count(dropped)} and brought back ${count(restored)}.`;
  }
  return html`<${Action} label="Seek" ...${{ fields, preview, run }}>
    Earlier messages count as acknowledged. Later ones are delivered again, as far as they are retained.
  <//>`;
}

export function TakeSnapshot({ name }) {
  async function run({ id }, send) {
    await send("PUT", rest(`${projectNameOf(name)}/snapshots/${id}`), { subscription: name });
    return `Created snapshot ${id}.`;
  }
  const fields = [{ name: "id", label: "Snapshot ID", ...SEGMENT }];
  return html`<${Action} label="Snapshot" title="New snapshot" submit="Create" fields=${fields} run=${run}>
    Keeps the present backlog and all later messages, so that you can seek back to this point.
  <//>`;
}

const bySource = (verb, amounts) =>
  Object.entries(amounts).map(
    ([source, amount]) => `${verb} ${plural(amount, "message")} back to ${idOf(source)}.`,
  );

/** `choice` is one of `messageIds`, or the list's `search` and `state`. */
export function Redrive({ name, choice, hidden }) {
  async function preview(_, signal) {
    const { deadLetters } = await call("POST", control(name, ":previewRedrive"), choice, signal);
    const scope = choice.search || choice.state ? "Only what matches the list's search and state. " : "";
    const nothing = !sum(Object.values(deadLetters));
    return {
      nothing,
      text: scope + (nothing ? "There is no dead letter to send." : bySource("Sends", deadLetters).join(" ")),
    };
  }
  // The server finishes this call whoever leaves, so closing the dialog must not lose the result.
  async function run() {
    const { sent, left } = await change("POST", control(name, ":redrive"), choice);
    const stayed = Object.entries(left).map(
      ([reason, amount]) => `Left ${count(amount)} here: ${reason.replace(/\.?$/, ".")}`,
    );
    toast(
      [...bySource("Sent", sent), ...stayed].join(" ") || "There was nothing to send back.",
      stayed.length ? "warn" : "",
    );
  }
  const label = choice.messageIds ? "Send this one back" : "Send dead letters back";
  return html`<${Action} label=${label} submit="Send back" kind="primary" ...${{ hidden, preview, run }}>
    Each goes back, unchanged, to the subscription that gave it up, and to no other. It leaves this
    subscription only once it is stored there. One that is leased or backing off stays.
  <//>`;
}
