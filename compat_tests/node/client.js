// Runs the driver's commands through @google-cloud/pubsub. The protocol is in ../README.md.

import {createRequire} from 'node:module';
import {createInterface} from 'node:readline';

import {AckError, PubSub} from '@google-cloud/pubsub';
import {fromProto3JSON, toProto3JSON} from 'proto3-json-serializer';
import protobuf from 'protobufjs';

const definitions = protobuf.Root.fromJSON(
  createRequire(import.meta.url)('@google-cloud/pubsub/build/protos/protos.json'),
).resolveAll();

const ACK_RESULTS = {SUCCESS: 'success', INVALID: 'invalid'};

const pubsub = new PubSub({projectId: 'unused'});
const streams = new Map();
const unsettled = new Map();
let nextHandle = 0;

const services = {
  Publisher: ['Publisher', () => pubsub.getClientAsync_({client: 'PublisherClient'})],
  Subscriber: ['Subscriber', () => pubsub.getClientAsync_({client: 'SubscriberClient'})],
  Schemas: ['SchemaService', () => pubsub.getSchemaClient()],
};

const emit = line => console.log(JSON.stringify(line));
const describe = error => ({code: Number.isInteger(error.code) ? error.code : null, message: error.stack});
const toJson = (type, value) => (type ? toProto3JSON(type.fromObject(value)) : value);

const operations = {
  async call({service, method, request}) {
    const [name, connect] = services[service];
    const rpc = definitions.lookupService(`google.pubsub.v1.${name}`).methods[method];
    const client = await connect();
    const type = rpc.resolvedRequestType;
    const plainRequest = type.toObject(fromProto3JSON(type, request), {longs: Number});
    const [response] = await client[method[0].toLowerCase() + method.slice(1)](plainRequest);
    if (method.startsWith('List')) {
      return response.map(item => toJson(rpc.resolvedResponseType.fieldsArray[0].resolvedType, item));
    }
    return toJson(rpc.resolvedResponseType, response);
  },

  publish({topic, messages}) {
    const publisher = pubsub.topic(topic, {messageOrdering: messages.some(message => message.orderingKey)});
    return Promise.all(
      messages.map(({data, ...rest}) => publisher.publishMessage({data: Buffer.from(data), ...rest})),
    );
  },

  subscribe({subscription, maxMessages}) {
    const stream = pubsub.subscription(subscription, {flowControl: {maxMessages}});
    streams.set(subscription, stream);
    stream.on('error', error => emit({subscription, error: describe(error)}));
    stream.on('message', received => {
      const handle = nextHandle++;
      unsettled.set(handle, received);
      const {id, attributes, orderingKey, deliveryAttempt} = received;
      const data = received.data.toString();
      emit({subscription, message: {handle, id, data, attributes, orderingKey, deliveryAttempt}});
    });
  },

  settle({handles, ack}) {
    return Promise.all(
      handles.map(async handle => {
        const message = unsettled.get(handle);
        unsettled.delete(handle);
        const status = await (ack ? message.ackWithResponse() : message.nackWithResponse()).catch(error => {
          if (error instanceof AckError) return error.errorCode;
          throw error;
        });
        return ACK_RESULTS[status] ?? status;
      }),
    );
  },

  stop: ({subscription}) => streams.get(subscription).close(),
};

createInterface({input: process.stdin}).on('line', async line => {
  const command = JSON.parse(line);
  try {
    emit({id: command.id, result: await operations[command.operation](command.arguments)});
  } catch (error) {
    emit({id: command.id, error: describe(error)});
  }
});
