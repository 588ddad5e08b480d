import { Agent, type Dispatcher, EnvHttpProxyAgent, type ProxyAgent } from 'undici';
import type { ProxySettings } from './proxy.ts';

export type DispatcherOptions = Omit<ProxyAgent.Options, 'uri' | 'proxyTls' | 'requestTls'> & {
  /** Destroys every socket on abort, including upgraded ones, which `Dispatcher.destroy` no longer owns. */
  signal?: AbortSignal;
};

/**
 * Creates the connection pool for outbound requests. It reads neither `process.env` nor the global dispatcher.
 *
 * It negotiates HTTP/1.1 only. Over HTTP/2 concurrent requests of different workspaces would share a connection, and
 * with it the flow-control window, head-of-line blocking and every connection failure.
 */
export function createDispatcher(
  proxy: ProxySettings | undefined,
  { signal, ...options }: DispatcherOptions = {},
): Dispatcher {
  const socketOptions = { allowH2: false, signal };
  const agentOptions = { allowH2: false, connect: socketOptions, ...options };
  if (!proxy) return new Agent(agentOptions);
  return new EnvHttpProxyAgent({ ...agentOptions, ...proxy, proxyTls: socketOptions, requestTls: socketOptions });
}

/** `fetch` through `dispatcher`, for callers that need the global `Response` type. */
export function fetchThrough(dispatcher: Dispatcher, url: string | URL, init?: RequestInit): Promise<Response> {
  return fetch(url, { ...init, dispatcher } as unknown as RequestInit);
}
