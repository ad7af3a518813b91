// Creating and editing Lite resources, and seeking.
import { rest } from "../lib/api.js";
import { idOf, parentOf } from "../lib/names.js";
import { html } from "../lib/preact.js";
import { go } from "../lib/route.js";
import { Action, SEGMENT } from "../parts/form.js";
import { Edit } from "../parts/resource-forms.js";
import { SEEK_TIME, previewSeek } from "./subscription-actions.js";

const GIB = 2 ** 30;
const NEW_TOPIC = {
  partitionConfig: { count: 1, capacity: { publishMibPerSec: 4, subscribeMibPerSec: 4 } },
  retentionConfig: { perPartitionBytes: 30 * GIB },
};

const number = (name, label, value, more) => ({ name, label, value, type: "number", half: true, ...more });

const place = (label, location) => [
  { name: "project", label: "Project", ...SEGMENT, half: true },
  { name: "location", label, ...SEGMENT, half: true, value: location },
];

export function CreateReservation() {
  const fields = [
    ...place("Region", "us-central1"),
    { name: "id", label: "Reservation ID", ...SEGMENT, half: true },
    number("throughputCapacity", "Capacity, in units", 4, { required: true }),
  ];
  function run({ project, location, id, throughputCapacity }, send) {
    const path = rest(`projects/${project}/locations/${location}`, "/reservations", { reservationId: id });
    return send("POST", path, { throughputCapacity });
  }
  return html`<${Action} label="New reservation" icon="plus" submit="Create" fields=${fields} run=${run} />`;
}

function topicFields({ partitionConfig: { count, capacity }, retentionConfig, reservationConfig }) {
  const reservation = reservationConfig?.throughputReservation;
  return [
    number("count", "Partitions", Number(count), { required: true }),
    number("gib", "Storage of each, in GiB", retentionConfig.perPartitionBytes / GIB, {
      required: true,
      hint: "The oldest messages past it are dropped.",
    }),
    number("publishMibPerSec", "Publish MiB/s of each", capacity?.publishMibPerSec),
    number("subscribeMibPerSec", "Subscribe MiB/s of each", capacity?.subscribeMibPerSec),
    {
      name: "reservation",
      label: "Reservation ID",
      value: reservation && idOf(reservation),
      hint: "A regional topic needs one.",
    },
  ];
}

function topicConfig({ count, gib, reservation, publishMibPerSec, subscribeMibPerSec }, parent, config) {
  const capacity = { publishMibPerSec, subscribeMibPerSec };
  const limited = publishMibPerSec ?? subscribeMibPerSec;
  return {
    partitionConfig: limited ? { count, capacity } : { count, scale: config.partitionConfig.scale },
    retentionConfig: { ...config.retentionConfig, perPartitionBytes: Math.round(gib * GIB) },
    reservationConfig: reservation && {
      throughputReservation: `${parent.replace(/-[a-z]$/, "")}/reservations/${reservation}`,
    },
  };
}

export function CreateLiteTopic() {
  const fields = [
    ...place("Zone or region", "us-central1-a"),
    { name: "id", label: "Topic ID", ...SEGMENT },
    ...topicFields(NEW_TOPIC),
  ];
  async function run(values, send) {
    const parent = `projects/${values.project}/locations/${values.location}`;
    await send(
      "POST",
      rest(parent, "/topics", { topicId: values.id }),
      topicConfig(values, parent, NEW_TOPIC),
    );
    go(`${parent}/topics/${values.id}`);
  }
  return html`<${Action} label="New Lite topic" icon="plus" kind="primary" submit="Create" ...${{ fields, run }} />`;
}

export function EditLiteTopic({ name, config }) {
  const toConfig = (values) => topicConfig(values, parentOf(name), config);
  return html`<${Edit} name=${name} fields=${topicFields(config)} toConfig=${toConfig} />`;
}

const deliveryField = (value) => ({
  name: "deliveryRequirement",
  label: "Deliver",
  options: { DELIVER_IMMEDIATELY: "Immediately", DELIVER_AFTER_STORED: "Once stored" },
  value,
});

const subscriptionConfig = ({ deliveryRequirement }) => ({ deliveryConfig: { deliveryRequirement } });

export function CreateLiteSubscription({ topic }) {
  const fields = [
    { name: "id", label: "Subscription ID", ...SEGMENT },
    deliveryField(),
    { name: "skipBacklog", label: "Skip the messages published so far", type: "checkbox" },
  ];
  async function run(values, send) {
    const query = { subscriptionId: values.id, skipBacklog: values.skipBacklog };
    await send("POST", rest(parentOf(topic), "/subscriptions", query), {
      topic,
      ...subscriptionConfig(values),
    });
    go(`${parentOf(topic)}/subscriptions/${values.id}`);
  }
  return html`<${Action} label="New subscription" icon="plus" submit="Create" fields=${fields} run=${run} />`;
}

export function EditLiteSubscription({ name, config }) {
  const fields = [deliveryField(config.deliveryConfig?.deliveryRequirement)];
  return html`<${Edit} name=${name} fields=${fields} toConfig=${subscriptionConfig} />`;
}

export function LiteSeek({ name }) {
  const targets = {
    TAIL: "The oldest retained message",
    HEAD: "Past the newest message",
    time: "A publish time",
  };
  const fields = [{ name: "target", label: "Seek to", options: targets }, SEEK_TIME];
  function preview({ target, time }, signal) {
    const request = time
      ? { timeTarget: { publishTime: new Date(time).toISOString() } }
      : { namedTarget: target };
    return previewSeek(name, request, signal);
  }
  async function run(_, send, { request }) {
    await send("POST", rest(name, ":seek"), request);
    return `Started a seek of ${idOf(name)}.`;
  }
  return html`<${Action} label="Seek" ...${{ fields, preview, run }}>
    The seek ends once a subscriber of each partition has moved.
  <//>`;
}
