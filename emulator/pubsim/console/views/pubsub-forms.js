// Creating and editing Pub/Sub's topics and subscriptions. One list of fields serves both.
import { rest } from "../lib/api.js";
import { idOf, projectNameOf, resolve } from "../lib/names.js";
import { html } from "../lib/preact.js";
import { go } from "../lib/route.js";
import { DELIVERIES } from "../parts/diagram.js";
import { Action, SEGMENT, readPairs } from "../parts/form.js";
import { Edit } from "../parts/resource-forms.js";

const DAY_SECONDS = 86400;

/** By delivery: its label in the form, its settings, and the one of them that names it. */
const DESTINATIONS = {
  push: ["Endpoint URL", "pushConfig", "pushEndpoint"],
  bigquery: ["Table", "bigqueryConfig", "table"],
  cloud_storage: ["Bucket", "cloudStorageConfig", "bucket"],
  bigtable: ["Table", "bigtableConfig", "table"],
};

const toDuration = (seconds) => (seconds === undefined ? undefined : `${seconds}s`);
const toSeconds = (duration) => duration && parseFloat(duration);
const number = (name, label, value, more) => ({ name, label, value, type: "number", half: true, ...more });
const tick = (name, label, value = false) => ({ name, label, value, type: "checkbox" });

function labelsField({ labels = {} }) {
  const lines = Object.entries(labels).map((pair) => pair.join("="));
  return {
    name: "labels",
    label: "Labels",
    rows: 2,
    value: lines.sort().join("\n"),
    placeholder: "team=shop",
  };
}

const topicFields = (config) => [
  number("retention", "Retention, in seconds", toSeconds(config.messageRetentionDuration), {
    half: false,
    hint: "Optional. Keeps acknowledged messages too, for seeks. Shortening it drops the older ones.",
  }),
  labelsField(config),
];

const topicConfig = (values) => ({
  messageRetentionDuration: toDuration(values.retention),
  labels: readPairs("label", values.labels),
});

export function CreateTopic({ project, kind }) {
  const fields = [
    { name: "project", label: "Project", ...SEGMENT, when: () => !project },
    { name: "id", label: "Topic ID", ...SEGMENT },
    ...topicFields({}),
  ];
  async function run(values, send) {
    const name = `projects/${project ?? values.project}/topics/${values.id}`;
    await send("PUT", rest(name), topicConfig(values));
    go(name);
  }
  return html`<${Action} label="New topic" icon="plus" kind=${kind} submit="Create" ...${{ fields, run }} />`;
}

export const EditTopic = ({ config }) =>
  html`<${Edit} name=${config.name} fields=${topicFields(config)} toConfig=${topicConfig} />`;

function deliveryFields(config) {
  const destinations = Object.entries(DESTINATIONS).map(([name, [label, settings, field]]) => ({
    name,
    label,
    value: config[settings]?.[field],
    required: true,
    when: ({ delivery }) => delivery === name,
  }));
  const options = Object.fromEntries(
    ["pull", ...Object.keys(DESTINATIONS)].map((kind) => [kind, DELIVERIES[kind]]),
  );
  const value = destinations.find((field) => field.value)?.name ?? "pull";
  return [
    { name: "delivery", label: "Delivery", half: true, options, value },
    number("deadline", "Ack deadline, in seconds", config.ackDeadlineSeconds, { placeholder: "10" }),
    ...destinations,
  ];
}

function failureFields({ retryPolicy, deadLetterPolicy }, parent, suggestions) {
  const backoff = (name, label, placeholder) =>
    number(name, label, toSeconds(retryPolicy?.[name]), {
      placeholder,
      when: ({ retry }) => retry === "backoff",
    });
  const options = { immediately: "Retry at once", backoff: "Retry after a backoff" };
  const topic = deadLetterPolicy?.deadLetterTopic.replace(`${parent}/topics/`, "");
  return [
    { name: "retry", label: "Retry policy", options, value: retryPolicy ? "backoff" : "immediately" },
    backoff("minimumBackoff", "Minimum backoff, in seconds", "10"),
    backoff("maximumBackoff", "Maximum backoff, in seconds", "600"),
    { name: "deadLetters", label: "Dead-letter topic", half: true, suggestions, value: topic },
    number("attempts", "Delivery attempts", deadLetterPolicy?.maxDeliveryAttempts, {
      placeholder: "5",
      when: ({ deadLetters }) => Boolean(deadLetters),
    }),
  ];
}

function subscriptionFields(config, parent, topicIds) {
  const ttl = toSeconds(config.expirationPolicy?.ttl);
  return [
    ...deliveryFields(config),
    ...failureFields(config, parent, topicIds),
    number("retention", "Retention, in seconds", toSeconds(config.messageRetentionDuration), {
      half: false,
      placeholder: String(7 * DAY_SECONDS),
      hint: "Older messages are dropped, acknowledged or not.",
    }),
    {
      name: "expiry",
      label: "Expires",
      half: true,
      options: { idle: "When it is idle", never: "Never" },
      value: config.expirationPolicy && !ttl ? "never" : "idle",
    },
    number("idleDays", "Idle days", ttl && ttl / DAY_SECONDS, {
      placeholder: "31",
      when: ({ expiry }) => expiry === "idle",
    }),
    labelsField(config),
    tick("exactlyOnce", "Exactly-once delivery", config.enableExactlyOnceDelivery),
    tick("retain", "Retain acknowledged messages", config.retainAckedMessages),
  ];
}

/** A destination keeps those of its settings in `config` that the form does not show. */
function subscriptionConfig(values, parent, config = {}) {
  const destinations = Object.entries(DESTINATIONS).map(([name, [, settings, field]]) => [
    settings,
    values.delivery === name ? { ...config[settings], [field]: values[name] } : undefined,
  ]);
  const [minimumBackoff, maximumBackoff] = [values.minimumBackoff, values.maximumBackoff].map(toDuration);
  const idle =
    values.idleDays === undefined
      ? undefined
      : { ttl: toDuration(Math.round(values.idleDays * DAY_SECONDS)) };
  return {
    ...Object.fromEntries(destinations),
    ackDeadlineSeconds: values.deadline,
    retryPolicy: values.retry === "backoff" ? { minimumBackoff, maximumBackoff } : undefined,
    deadLetterPolicy: values.deadLetters && {
      deadLetterTopic: resolve(parent, "topics", values.deadLetters),
      maxDeliveryAttempts: values.attempts,
    },
    messageRetentionDuration: toDuration(values.retention),
    expirationPolicy: values.expiry === "never" ? {} : idle,
    labels: readPairs("label", values.labels),
    enableExactlyOnceDelivery: values.exactlyOnce,
    retainAckedMessages: values.retain,
  };
}

const topicIds = (links) =>
  links?.topics.filter((topic) => !topic.lite).map((topic) => idOf(topic.name)) ?? [];

export function CreateSubscription({ project, topic, links }) {
  const [parent, suggestions] = [`projects/${project}`, topicIds(links)];
  const fields = [
    { name: "id", label: "Subscription ID", ...SEGMENT, half: true },
    { name: "topic", label: "Topic", required: true, half: true, value: topic && idOf(topic), suggestions },
    { name: "filter", label: "Filter", placeholder: 'attributes.kind = "shoe"' },
    ...subscriptionFields({}, parent, suggestions),
    tick("ordered", "Deliver each ordering key in order"),
  ];
  async function run(values, send) {
    const name = `${parent}/subscriptions/${values.id}`;
    await send("PUT", rest(name), {
      topic: resolve(parent, "topics", values.topic),
      filter: values.filter,
      enableMessageOrdering: values.ordered,
      ...subscriptionConfig(values, parent),
    });
    go(name);
  }
  return html`<${Action} label="New subscription" icon="plus" submit="Create" ...${{ fields, run }} />`;
}

export function EditSubscription({ config, links }) {
  const parent = projectNameOf(config.name);
  return html`<${Edit}
    name=${config.name}
    fields=${subscriptionFields(config, parent, topicIds(links))}
    toConfig=${(values) => subscriptionConfig(values, parent, config)}
  />`;
}
