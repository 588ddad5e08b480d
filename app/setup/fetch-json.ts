import type { ProxySettings } from '../../core/common/proxy.ts';

/** One GET request, without redirects. Resolves to `undefined` if it fails or the body is not JSON. */
export async function fetchJson(
  url: string | URL,
  init: Pick<RequestInit, 'headers' | 'signal'>,
  proxy: ProxySettings | undefined,
): Promise<{ ok: boolean; body: unknown } | undefined> {
  const { createDispatcher, fetchThrough } = await import('../../core/common/http-dispatcher.ts');
  const dispatcher = createDispatcher(proxy);
  try {
    const response = await fetchThrough(dispatcher, url, { ...init, redirect: 'error' });
    return { ok: response.ok, body: await response.json() };
  } catch {
    return undefined;
  } finally {
    await dispatcher.destroy();
  }
}
