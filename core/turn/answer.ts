import type { Transaction } from '../../store/store.ts';
import { decodeJournal } from '../agent/codecs.ts';
import { addGroupContext } from '../agent/group-context.ts';
import { runHandler } from '../agent/handler.ts';
import { type AgentLoopInput, type AgentResult, type Journal, runAgentLoop, type TurnFailure } from '../agent/loop.ts';
import { buildSystemPrompt } from '../agent/prompt.ts';
import { buildTimeNotes, isDelayed } from '../agent/time-notes.ts';
import { formatLocalTime } from '../common/clock.ts';
import type { RescheduleRequest } from '../common/scheduler.ts';
import type { Handler } from '../contracts/handler.ts';
import type { Attachment } from '../contracts/inbound.ts';
import { ModelError } from '../contracts/model.ts';
import type { RequestFailure } from '../contracts/pending-request.ts';
import { getCommandFormatter } from '../delivery/account.ts';
import { ReplyStreamer } from '../delivery/reply-streamer.ts';
import { IMAGE_UNSUPPORTED_TEXT } from '../i18n/attachments.ts';
import { describeDueReminder, describeLateReminder } from '../i18n/conversation.ts';
import { joinLines, type LocalizedText } from '../i18n/localized-text.ts';
import { Refusal } from '../i18n/refusal.ts';
import { recordRefusal } from '../identity/refusal-log.ts';
import { hasReadableDocuments } from '../memory/knowledge.ts';
import { listMessages } from '../queue/inbox.ts';
import { buildSystemContent } from '../queue/outbox.ts';
import { runWithScope } from '../tools/run-with-scope.ts';
import { suspendTurn } from './approval-request.ts';
import { listCancelledCalls } from './approval-resume.ts';
import { loadGroupContext } from './group-context.ts';
import { appendHistory, loadHistory } from './history.ts';
import { restoreHistoryImages } from './history-images.ts';
import { ModelCaller, type ModelCallerDependencies } from './model-caller.ts';
import type { ToolRunnerDependencies } from './tool-runner.ts';
import { createTranscriber } from './transcriber.ts';
import { finishTurn, requireUserFacingError, type Turn } from './turn.ts';
import { createTurnResources, prepareTools } from './turn-tools.ts';
import { readUserMessage } from './user-message.ts';

export type AnswerDependencies = ModelCallerDependencies &
  ToolRunnerDependencies & { readonly extensions: { handler?: Handler } };

/** The input that the handler and the agent share. */
interface Conversation {
  input: Pick<AgentLoopInput, 'agent' | 'history' | 'images' | 'callModel'>;
  summary: string | undefined;
  journal: Journal;
}

/** Returns undefined if there is no handler, or if it delegates to the agent. */
function runHandlerStage(
  dependencies: AnswerDependencies,
  turn: Turn,
  { input, summary, journal }: Conversation,
  { onText }: ReplyStreamer,
): Promise<AgentResult | undefined> | undefined {
  const { handler } = dependencies.extensions;
  const { task, context } = turn;
  // A stored journal means that the handler delegated in an earlier run.
  if (!handler || task.row.journal !== null) return undefined;
  const scope = { ...createTurnResources(dependencies, task, context), context };
  return runHandler(handler, { ...input, summary, onText }, journal, (run) =>
    runWithScope(dependencies, scope, { signal: task.abortController.signal }, run),
  );
}

const getSendTime = ({ envelope, row }: Turn['task']): number => envelope.sentAt ?? row.created_at;

/** Only the agent gets the notes: a handler receives the message as it was sent. */
function appendTimeNotes(
  { task, context }: Turn,
  journal: Journal,
  previousTurnAt: number | undefined,
  now: number,
): void {
  const { envelope, row } = task;
  const times = {
    sentAt: getSendTime(task),
    isReminder: envelope.isReminder === true,
    previousTurnAt,
    isResumed: row.journal !== null,
  };
  const [message] = journal.messages;
  if (message) message.content = [message.content, ...buildTimeNotes(times, context.timezone, now)].join('\n');
}

/** The reminder verbatim, for when the model fails. */
function describeReminder({ task, context }: Turn, now: number): LocalizedText {
  const dueAt = getSendTime(task);
  const { text } = task.envelope;
  return isDelayed(dueAt, now)
    ? describeLateReminder(text, formatLocalTime(dueAt, context.timezone))
    : describeDueReminder(text);
}

/** Returns undefined if a tool call is waiting for an approval. */
async function runAgentStage(
  dependencies: AnswerDependencies,
  turn: Turn,
  { input, summary, journal }: Conversation,
  hasDocuments: boolean,
): Promise<AgentResult | undefined> {
  const { task, context, settings } = turn;
  // Latest first, since a search reads only the start of a long query.
  const texts = listMessages(task.envelope)
    .map(({ text }) => text)
    .toReversed();
  const memories = await createTurnResources(dependencies, task, context).memories.recall(texts.join('\n'));
  const now = dependencies.clock.now();
  const formatCommand = getCommandFormatter(task.account, task.envelope.chat.direct);
  const system = buildSystemPrompt(context, settings, { memories, summary }, { now, formatCommand });
  appendTimeNotes(turn, journal, input.history.at(-1)?.storedAt, now);
  const groupMessages = await loadGroupContext(dependencies, turn, input.history);
  const callModel = addGroupContext(input.callModel, groupMessages, now);
  const tools = await prepareTools(dependencies, turn, hasDocuments);
  return runAgentLoop({ system, ...input, callModel, ...tools }, journal);
}

function sendFailure(
  tx: Transaction,
  { task, context: { language } }: Turn,
  text: LocalizedText,
  replaces: string | undefined,
  failure: RequestFailure,
): Promise<void> {
  return task.sink.sendReply(tx, task.envelope, language, {
    content: buildSystemContent(text, language),
    replaces,
    failure,
  });
}

function toRequestFailure(error: TurnFailure | Refusal, isFinal: boolean): RequestFailure {
  if (error instanceof Refusal) return { code: error.code, kind: error.kind, isFinal };
  const isTransient = error.cause instanceof ModelError && error.cause.failure === 'unavailable';
  return { code: isTransient ? 'model_unavailable' : error.code, isFinal };
}

async function generateAnswer(
  dependencies: AnswerDependencies,
  turn: Turn,
  streamer: ReplyStreamer,
): Promise<RescheduleRequest> {
  const { store, clock } = dependencies;
  const { task, context } = turn;
  const { row, envelope, sink } = task;
  // The model calls of a handler are not streamed to the chat.
  let isAgentRunning = false;
  const model = new ModelCaller(
    dependencies,
    turn,
    (getPartialText) => isAgentRunning && streamer.onText(getPartialText),
  );
  let imageFiles: Attachment[] = [];
  const message = await readUserMessage(dependencies, task, context, {
    reservation: turn.attachmentReservation,
    // A handler may answer without a model, and a resumed turn may have approved calls to run first.
    authorizeDownload: () =>
      dependencies.extensions.handler || row.journal !== null ? undefined : model.assertBudgetAvailable(),
    transcribe: createTranscriber(dependencies, turn),
    onImagesRead: (files) => {
      imageFiles = files;
    },
  });
  if (!message.content && row.journal === null) {
    const replaces = await streamer.close();
    await finishTurn(turn, (tx) =>
      sendFailure(tx, turn, joinLines(...message.warnings), replaces, { code: 'unreadable', kind: 'invalid' }),
    );
    return undefined;
  }
  const { hasDocuments, history } = await store.read(async (tx) => ({
    hasDocuments: await hasReadableDocuments(tx.workspace(context.tenant), context),
    history: await loadHistory(tx, turn),
  }));
  const journal: Journal = row.journal
    ? decodeJournal(row.journal)
    : { messages: [{ role: 'user', content: message.content }] };
  const input = {
    agent: turn.settings.agent,
    history: history.window,
    images: message.images,
    callModel: model.callModel,
  };
  const conversation = { input, summary: history.summary, journal };

  let result = await runHandlerStage(dependencies, turn, conversation, streamer);
  isAgentRunning = !result;
  if (isAgentRunning) Object.assign(input, await restoreHistoryImages(dependencies, turn, model, input.history));
  result ??= await runAgentStage(dependencies, turn, conversation, hasDocuments);

  const replaces = await streamer.close();
  if (!result) return suspendTurn(clock, turn);
  const { text, truncated, overflowed } = result;
  const warnings = model.hasDroppedImages ? [...message.warnings, IMAGE_UNSUPPORTED_TEXT] : message.warnings;
  if (model.hasDroppedImages) imageFiles = [];
  await finishTurn(turn, async (tx) => {
    const cancelledCalls = await listCancelledCalls(tx, task);
    await sink.sendAnswer(tx, envelope, context.language, {
      text,
      truncated,
      warnings,
      replaces,
      cancelledCalls,
      usage: model.usage,
    });
    await appendHistory(tx, turn, { history, journal, imageFiles, overflowed, now: clock.now() });
  });
  return undefined;
}

/** Answers the task's message, or reports a user-facing error. Commits the reply, history and usage together. */
export async function answerMessage(dependencies: AnswerDependencies, turn: Turn): Promise<RescheduleRequest> {
  const { task, context } = turn;
  const { row, envelope } = task;
  const streamer = new ReplyStreamer(dependencies, task.account, {
    tenant: row.tenant,
    target: envelope.target,
    key: context.requestId,
    handle: row.preview ?? undefined,
    isEnabled: task.sink.policy.supportsStreaming && !envelope.target.mention,
    signal: task.abortController.signal,
    savePreview: task.savePreview,
  });
  try {
    return await generateAnswer(dependencies, turn, streamer);
  } catch (thrown) {
    const replaces = await streamer.close();
    const error = requireUserFacingError(turn, thrown);
    turn.failureCode = error.code;
    dependencies.log.info(
      { tenant: row.tenant, request_id: context.requestId, reason: error.code },
      'a turn ended with a notice',
    );
    await finishTurn(turn, async (tx) => {
      if (error instanceof Refusal) await recordRefusal(tx, dependencies, context, error, { action: 'chat' });
      const text = envelope.isReminder ? describeReminder(turn, dependencies.clock.now()) : error.phrase;
      await sendFailure(tx, turn, text, replaces, toRequestFailure(error, turn.hasCalledTools));
    });
    return undefined;
  }
}
