import type { HistoryTurn } from '../agent/history.ts';
import type { AgentLoopInput } from '../agent/loop.ts';
import type { Clock } from '../common/clock.ts';
import type { Log } from '../common/log.ts';
import { runAbortable, TimeoutController } from '../common/timeout.ts';
import type { Config } from '../config/config.ts';
import type { Attachment } from '../contracts/inbound.ts';
import type { Image, ModelCall } from '../contracts/model.ts';
import { Refusal } from '../i18n/refusal.ts';
import { prepareImage } from '../models/images.ts';
import { estimateHistoryImageBytes } from './attachment-memory.ts';
import { type ModelCaller, removeImages } from './model-caller.ts';
import type { Turn } from './turn.ts';

interface HistoryImageDependencies {
  readonly config: Config;
  readonly clock: Clock;
  readonly log: Log;
}

type HistoryInput = Pick<AgentLoopInput, 'history' | 'callModel'>;

const VISIBLE_TURN_COUNT = 3;
/** The size of a Telegram album. */
const MAX_IMAGE_COUNT = 10;
/** Bounds the delay of a reply, for all images together. */
const DOWNLOAD_TIMEOUT_MS = 10_000;
const BUDGET_REFUSAL_CODES = new Set(['budget_spent', 'budget_busy']);

/** Newest first, within `limits.attachment_bytes`. Only the account that received a file can resolve its `ref`. */
function selectImageFiles(
  { config }: HistoryImageDependencies,
  { task }: Turn,
  history: readonly HistoryTurn[],
): Attachment[] {
  let byteCount = 0;
  return history
    .slice(-VISIBLE_TURN_COUNT)
    .flatMap(({ imageSources }) => (imageSources?.account === task.row.account ? imageSources.files : []))
    .filter(({ ref }) => ref !== '')
    .slice(-MAX_IMAGE_COUNT)
    .reverse()
    .filter(({ size = 0 }) => {
      byteCount += size;
      return byteCount <= config.limits.attachment_bytes;
    });
}

/** Omits each file that cannot be downloaded within the timeout and `limits.inflight_attachment_bytes`. */
async function downloadImages(
  { config, clock, log }: HistoryImageDependencies,
  { task, context, attachmentReservation: reservation }: Turn,
  files: readonly Attachment[],
): Promise<Map<Attachment, Image>> {
  const { adapter } = task.account;
  const images = new Map<Attachment, Image>();
  const logFailure = (error: unknown): void => {
    task.abortController.signal.throwIfAborted();
    log.info({ error, tenant: context.tenant, request_id: context.requestId }, 'an earlier image could not be read');
  };
  using timeout = new TimeoutController(clock, DOWNLOAD_TIMEOUT_MS);
  const { signal } = timeout;
  const downloadImage = async (file: Attachment): Promise<void> => {
    const maxBytes = Math.min(reservation.maxDownloadBytes, config.limits.attachment_bytes);
    const bytes = await adapter.download?.(file, maxBytes, signal);
    if (!bytes) return;
    const image = await prepareImage(bytes, context.tenant, signal);
    signal.throwIfAborted();
    reservation.retainImage(image.base64.length);
    images.set(file, image);
  };
  await runAbortable(timeout, task.abortController.signal, async () => {
    await reservation.reserveAdditionalBytes(estimateHistoryImageBytes(files), signal);
    for (const file of files) if (!signal.aborted) await downloadImage(file).catch(logFailure);
  }).catch(logFailure);
  reservation.releaseDownloads();
  return images;
}

function attachImages(turn: HistoryTurn, imagesByFile: ReadonlyMap<Attachment, Image>): HistoryTurn {
  const [message, ...rest] = turn.messages;
  const files = turn.imageSources?.files;
  if (!files || !message) return turn;
  const images = files.flatMap((file) => imagesByFile.get(file) ?? []);
  const notes = files.flatMap((file, index) =>
    imagesByFile.has(file) ? [] : `[Image ${index + 1} of this message is no longer available to you.]`,
  );
  const content = [message.content, ...notes].join('\n');
  return { ...turn, messages: [{ role: 'user', content, ...(images.length > 0 && { images }) }, ...rest] };
}

/** Repeats a call that the budget refuses without the images of earlier turns, so that they never block a reply. */
function withBudgetFallback(callModel: ModelCall): ModelCall {
  let isOverBudget = false;
  return async (request) => {
    try {
      if (!isOverBudget) return await callModel(request);
    } catch (error) {
      if (!(error instanceof Refusal && BUDGET_REFUSAL_CODES.has(error.code))) throw error;
      isOverBudget = true;
    }
    return callModel(removeImages(request));
  };
}

/** Downloads the images of the last turns again, and marks every other image of `history` as unavailable. */
export async function restoreHistoryImages(
  dependencies: HistoryImageDependencies,
  turn: Turn,
  model: ModelCaller,
  history: readonly HistoryTurn[],
): Promise<HistoryInput> {
  const files = selectImageFiles(dependencies, turn, history);
  // A resumed turn may have approved calls to run before it needs the budget.
  if (files.length > 0 && turn.task.row.journal === null) await model.assertBudgetAvailable();
  const images = files.length > 0 ? await downloadImages(dependencies, turn, files) : new Map<Attachment, Image>();
  return {
    history: history.map((historyTurn) => attachImages(historyTurn, images)),
    callModel: images.size > 0 ? withBudgetFallback(model.callModel) : model.callModel,
  };
}
