// pubsim's control API, for tests in any runner. Copy this file into your project.
import { setTimeout } from "node:timers/promises";

const host = process.env.PUBSUB_EMULATOR_HOST;
if (!host) throw new Error("Run the tests under `pubsim run`.");

/** Goes back to the seed file. Subscribers stay connected. */
export const reset = (options = {}) => call("reset", options);

/** Sets a fault until the next reset. */
export const fault = (fields) => call("faults", fields);

export const advance = (seconds) => call("clock:advance", { seconds });

/** Waits until the subscription holds nothing. */
export const waitDrained = (subscription) => call(`${subscription}:waitDrained`, {});

/** Waits until the subscription holds that many messages, and gives their data. */
export async function waitMessages(subscription, count = 1) {
  let page = await call(`${subscription}:waitMessages`, { count });
  const { messages } = page;
  while (messages.length < count && page.nextPageToken) {
    page = await call(`${subscription}/messages?pageToken=${page.nextPageToken}`);
    messages.push(...page.messages);
  }
  return messages.slice(0, count).map((message) => Buffer.from(message.data, "base64").toString());
}

/** Waits until a nacked message is waiting for its retry. */
export async function waitBackingOff(subscription) {
  for (const end = Date.now() + 5000; Date.now() < end; await setTimeout(10)) {
    if ((await call(`${subscription}/messages?state=backing_off`)).messages.length) return;
  }
  throw new Error(`No message of ${subscription} is backing off.`);
}

async function call(path, fields) {
  const response = await fetch(`http://${host}/_pubsim/v1/${path}`, {
    method: fields ? "POST" : "GET",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}
