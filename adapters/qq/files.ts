import { FoyerError } from '../../core/common/errors.ts';
import type { Adapter } from '../../core/contracts/adapter.ts';
import type { HttpClient } from '../shared/http-client.ts';

const TENCENT_FILE_HOST =
  /^(?:multimedia\.nt\.qq\.com(?:\.cn)?|grouptalk\.c2c\.qq\.com|qqbot\.ugcimg\.cn|(?:[\w-]+\.)+(?:qpic\.cn|ftn\.qq\.com))$/;

/** Returns the download URL. Only Tencent's file hosts and `apiOrigin` are allowed, since an event can be forged. */
export function resolveFileUrl(rawUrl: string, apiOrigin: string): string {
  // QQ sometimes omits the scheme.
  const absoluteUrl = /^https?:\/\//i.test(rawUrl) ? rawUrl : `https://${rawUrl.replace(/^\/\//, '')}`;
  const url = URL.parse(absoluteUrl);
  if (url?.origin === apiOrigin) return url.href;
  if (url && TENCENT_FILE_HOST.test(url.host)) return `https://${url.host}${url.pathname}${url.search}`;
  throw new FoyerError('qq_foreign_file', "The file is not on Tencent's file hosts");
}

/** For attachments whose `ref` is a URL. No token is sent with the request. */
export function createDownloader(http: HttpClient, apiOrigin: string): NonNullable<Adapter['download']> {
  return async ({ ref }, maxBytes, signal) =>
    (await http.download(resolveFileUrl(ref, apiOrigin), maxBytes, signal)).body;
}
