/** Queues a model reply that makes `calls`, then sends a message as `user`. Returns the bot's reply. */
export function sendWithToolCalls(foyer, user, calls, messageOptions?) {
  foyer.model.queue({ toolCalls: calls.map(([name, args]) => ({ name, arguments: args })) });
  return foyer.say(user, 'go', messageOptions);
}

export const isSummaryRequest = ({ system }) => system.startsWith('Summarise');

/** The last model request that is not a summary request. */
export const getLastRequest = (foyer) => foyer.model.requests.findLast((request) => !isSummaryRequest(request));

/** The tool results that the model received in the latest turn. */
export function getToolResults(foyer) {
  const { messages } = getLastRequest(foyer);
  return messages
    .slice(messages.findLastIndex(({ role }) => role === 'user'))
    .filter(({ role }) => role === 'tool')
    .map(({ content }) => content);
}

/** Has the model call one tool, and returns the tool's result. */
export async function callTool(foyer, user, name, args, messageOptions?) {
  await sendWithToolCalls(foyer, user, [[name, args]], messageOptions);
  return getToolResults(foyer)[0];
}

const MAX_STEP_COUNT = 20_000;

/** Advances a manual clock in steps of `stepMs` until `condition` returns true. */
export async function advanceClockUntil(clock, condition, stepMs = 100) {
  for (let stepCount = 0; stepCount < MAX_STEP_COUNT && !(await condition()); stepCount++) {
    clock.advance(stepMs);
    await new Promise((resolve) => setTimeout(resolve, 1));
  }
  if (!(await condition())) throw new Error(`Condition still false after ${MAX_STEP_COUNT} steps of ${stepMs} ms`);
}

export const getDeliveredTexts = (foyer, chatId, account?) =>
  foyer
    .account(account)
    .delivered.filter(({ target }) => target.chatId === chatId)
    .map(({ text }) => text);

/** The number of stored reservations plus the tokens that they hold: 0 once every call is settled. */
export const getReservedTotal = (database) =>
  database.prepare('select count(*) + (select sum(abs(held_tokens)) from spend) from reservations').pluck().get();

export const listAuditEntries = async (foyer, action) =>
  (await foyer.runCliJson(`audit --action ${action}`))
    .reverse()
    .map(({ actor, target, outcome, detail }) => ({ actor, target, outcome, detail }));
