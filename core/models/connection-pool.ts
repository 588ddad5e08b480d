import type { Dispatcher } from 'undici';
import { type Clock, systemClock } from '../common/clock.ts';
import type { ProxySettings } from '../common/proxy.ts';
import { COMPATIBLE_DIALECT, findPreset } from '../config/presets.ts';
import type { CallOptions, Model, ModelReply, ModelRequest, ProviderSettings } from '../contracts/model.ts';
import { createAnthropicProtocol } from './anthropic.ts';
import { HttpCall } from './http-call.ts';
import { createOpenAiProtocol } from './openai.ts';
import { createProviderError } from './provider-errors.ts';
import type { Transcription, TranscriptionRequest } from './transcription.ts';

/** No connection limit, because each open stream needs its own connection. `HttpCall` enforces the timeouts. */
const POOL_OPTIONS = { keepAliveTimeout: 30_000, headersTimeout: 0, bodyTimeout: 0 };

/** Creates models that share one pool of keep-alive connections. */
export class ModelConnectionPool {
  readonly #clock: Clock;
  readonly #proxy: ProxySettings | undefined;
  #dispatcher: Promise<Dispatcher> | undefined;
  #closed = false;

  constructor(clock: Clock = systemClock, proxy?: ProxySettings) {
    this.#proxy = proxy;
    this.#clock = clock;
  }

  /** Cheap enough to call for every turn. It caches nothing, so one workspace's key cannot reach another's call. */
  createModel(settings: ProviderSettings): Model {
    if (settings.type === 'echo') return callEchoModel;
    const dialect = findPreset(settings.type)?.dialect ?? COMPATIBLE_DIALECT;
    const protocol =
      dialect === 'anthropic' ? createAnthropicProtocol(settings) : createOpenAiProtocol(settings, dialect);

    return async (request, options) => {
      const dispatcher = await this.#getDispatcher(settings);
      options.signal.throwIfAborted();
      const { origin, pathname, search } = new URL(settings.apiUrl);
      const path = protocol.buildPath(pathname.replace(/\/$/, '')) + search;
      const body = JSON.stringify(protocol.buildBody(request));
      const reader = protocol.createReader(request);
      return new Promise((resolve, reject) => {
        const call = new HttpCall({ settings, options, reader, clock: this.#clock, resolve, reject });
        dispatcher.dispatch({ origin, path, method: 'POST', headers: protocol.headers, body }, call);
      });
    };
  }

  /** Makes one call without retrying. Rejects with a `ModelError`, or with `request.signal.reason`. */
  async transcribeAudio(settings: ProviderSettings, request: TranscriptionRequest): Promise<Transcription> {
    const { requestTranscription } = await import('./transcription.ts');
    const dispatcher = await this.#getDispatcher(settings);
    return requestTranscription({ dispatcher, clock: this.#clock }, settings, request);
  }

  #getDispatcher(settings: ProviderSettings): Promise<Dispatcher> {
    if (this.#closed) throw createProviderError(settings, 'unavailable', 'was not called: Foyer is stopping');
    // undici is slow to load, so commands that call no model never load it.
    this.#dispatcher ??= import('../common/http-dispatcher.ts').then(({ createDispatcher }) =>
      createDispatcher(this.#proxy, POOL_OPTIONS),
    );
    return this.#dispatcher;
  }

  /** Closes every connection. Calls still in flight fail as `unavailable`. */
  async close(): Promise<void> {
    this.#closed = true;
    await (await this.#dispatcher)?.destroy();
  }
}

/** The placeholder model used until a provider is configured. It repeats the last user message at no cost. */
async function callEchoModel(request: ModelRequest, options: CallOptions): Promise<ModelReply> {
  options.signal.throwIfAborted();
  const userText = request.messages.findLast((message) => message.role === 'user')?.content ?? '';
  const text = `You said: ${userText}\n\n(This is echo, not a model: it only repeats your message.)`;
  options.onText?.(() => text);
  return {
    text,
    toolCalls: [],
    finish: 'stop',
    usage: { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 },
  };
}
