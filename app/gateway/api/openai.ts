import { buildChatId } from '../../../adapters/http/account.ts';
import type { Config } from '../../../core/config/config.ts';
import { getWorkspaceSettings } from '../../../core/config/settings.ts';
import type { AnsweredStatus } from '../../../core/contracts/pending-request.ts';
import { buildProfile } from '../../../core/identity/profile.ts';
import { createBodyTooLargeError, createUnauthorizedError, HttpError } from '../http-error.ts';
import { parseRequestInput, readJson } from '../request-body.ts';
import {
  type ApiCaller,
  type ChatDependencies,
  type ChatRouteContext,
  createPendingRequest,
  type ReplyObserver,
  submitChatRequest,
} from './chat-request.ts';
import { createEventStreamResponse, DeltaTracker, formatServerSentEvent } from './event-stream.ts';
import { buildTranscript, completionSchema, type Transcript, toStoredTranscript } from './openai-request.ts';

/** The models that the caller may select, with their default model first. */
function listSelectableModels(
  dependencies: ChatDependencies,
  { tenant, userId }: ApiCaller,
): Promise<[string, ...string[]]> {
  return dependencies.store.read(async (tx) => {
    const workspace = await tx.workspaces.findByTenant(tenant);
    if (!workspace) throw createUnauthorizedError();
    const {
      providerName,
      modelName = providerName,
      allowedModels,
    } = getWorkspaceSettings(dependencies.config, workspace);
    const layers = { ...(await tx.workspace(tenant).members.find(userId)), ...(await tx.users.findUser(userId)) };
    const defaultModel =
      allowedModels.find((name) => name === buildProfile(userId, layers).preferences.model) ?? modelName;
    return [defaultModel, ...new Set([modelName, ...allowedModels].filter((name) => name !== defaultModel))];
  });
}

export async function handleListModels(dependencies: ChatDependencies, caller: ApiCaller): Promise<Response> {
  const data = (await listSelectableModels(dependencies, caller)).map((id) => ({
    id,
    object: 'model',
    created: 0,
    owned_by: 'foyer',
  }));
  return Response.json({ object: 'list', data });
}

function assertTranscriptSize(limits: Config['limits'], { earlier, text, attachments }: Transcript): void {
  const textBytes = earlier.reduce((sum, { content }) => sum + Buffer.byteLength(content), Buffer.byteLength(text));
  if (textBytes > limits.http_body_bytes) throw createBodyTooLargeError(limits.http_body_bytes);
  if (attachments.reduce((sum, { ref }) => sum + Buffer.byteLength(ref, 'base64'), 0) > limits.attachment_bytes)
    throw new HttpError(413, 'too_large', `The images are larger than the limit of ${limits.attachment_bytes} bytes`);
}

const formatContent = ({ text, warnings = [] }: AnsweredStatus): string => [text, ...warnings].join('\n\n');

const getFinishReason = ({ truncated }: AnsweredStatus): string => (truncated ? 'length' : 'stop');

function formatUsage({
  usage: { inputTokens, outputTokens } = { inputTokens: 0, outputTokens: 0 },
}: AnsweredStatus): object {
  return { prompt_tokens: inputTokens, completion_tokens: outputTokens, total_tokens: inputTokens + outputTokens };
}

function streamCompletion(
  dependencies: ChatDependencies,
  requestReply: (observer: ReplyObserver) => Promise<AnsweredStatus>,
  commonFields: object,
  includeUsage: boolean,
): Promise<Response> {
  const formatChunk = (fields: object): string =>
    formatServerSentEvent({ ...commonFields, object: 'chat.completion.chunk', ...fields });
  const formatChoice = (delta: object, finish_reason: string | null = null): string =>
    formatChunk({ choices: [{ index: 0, delta, finish_reason }] });
  const deltas = new DeltaTracker();
  let roleChunk = formatChoice({ role: 'assistant', content: '' });
  const formatDeltaChunks = (partialText: string): string => {
    const { text, isRestart } = deltas.getDelta(partialText);
    // This protocol cannot retract text, so a restarted reply begins a new paragraph.
    const chunks = roleChunk + (text ? formatChoice({ content: isRestart ? `\n\n${text}` : text }) : '');
    roleChunk = '';
    return chunks;
  };
  return createEventStreamResponse(
    dependencies,
    async ({ send, keepAlive }) => {
      const reply = await requestReply({
        onText: (partialText) => send(formatDeltaChunks(partialText)),
        onIdle: keepAlive,
      });
      const usage = includeUsage ? formatChunk({ choices: [], usage: formatUsage(reply) }) : '';
      return `${formatDeltaChunks(formatContent(reply))}${formatChoice({}, getFinishReason(reply))}${usage}data: [DONE]\n\n`;
    },
    (error) => formatServerSentEvent(error.body),
  );
}

export async function handleChatCompletion(
  context: ChatRouteContext,
  caller: ApiCaller,
  request: Request,
): Promise<Response> {
  const { dependencies } = context;
  const { http_body_bytes, attachment_bytes } = dependencies.config.limits;
  const input = parseRequestInput(
    completionSchema,
    await readJson(request, http_body_bytes + Math.ceil(attachment_bytes / 3) * 4),
  );
  const transcript = buildTranscript(input.messages);
  assertTranscriptSize(dependencies.config.limits, transcript);
  const models = await listSelectableModels(dependencies, caller);
  const model = models.find((name) => name === input.model) ?? models[0];
  const maxOutputTokens = input.max_completion_tokens ?? input.max_tokens ?? undefined;
  const { earlier, text, attachments } = transcript;
  const fingerprint = [toStoredTranscript(transcript), input.model, maxOutputTokens];
  const exchange = {
    ...createPendingRequest(request, caller, input.stream ?? false, fingerprint),
    clientHistory: earlier,
    model,
    maxOutputTokens,
  };
  // No named session can have the empty name. A thread for each request keeps it from queueing behind the others.
  const chat = { id: buildChatId(caller, ''), threadId: exchange.requestId, direct: true, places: [] };

  const requestReply = async (observer?: ReplyObserver): Promise<AnsweredStatus> => {
    // No supervised tool is offered, but a policy can change during the turn: the request then stays open.
    const waitingObserver = { ...observer, onWaiting: () => {} };
    return (await submitChatRequest(
      context,
      request,
      caller,
      {
        chat,
        text,
        attachments: attachments.map((file) => ({ ...file, size: Buffer.byteLength(file.ref, 'base64') })),
        exchange,
      },
      waitingObserver,
    )) as AnsweredStatus;
  };
  const id = `chatcmpl-${exchange.idempotency?.keyHash.slice(0, 32) ?? exchange.requestId}`;
  const commonFields = { id, created: Math.floor(dependencies.clock.now() / 1000), model };
  if (input.stream)
    return streamCompletion(dependencies, requestReply, commonFields, input.stream_options?.include_usage ?? false);
  const reply = await requestReply();
  const message = { role: 'assistant', content: formatContent(reply), refusal: null };
  const choices = [{ index: 0, message, logprobs: null, finish_reason: getFinishReason(reply) }];
  return Response.json({ ...commonFields, object: 'chat.completion', choices, usage: formatUsage(reply) });
}
