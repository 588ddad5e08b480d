const LOOPBACK_HOSTS = 'localhost,127.0.0.1,[::1]';

/** The operator's forward proxies, named as undici's `EnvHttpProxyAgent` names them. The URLs may hold a password. */
export interface ProxySettings {
  /** Empty when `http:` and `ws:` connections are direct. */
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
}

/** The lowercase spelling takes precedence, and a blank value counts as unset. */
function readVariable(
  env: NodeJS.ReadOnlyDict<string>,
  upperCaseName: string,
): { name: string; value: string } | undefined {
  return [upperCaseName.toLowerCase(), upperCaseName]
    .map((name) => ({ name, value: env[name]?.trim() ?? '' }))
    .find(({ value }) => value);
}

/** Throws a `URIError` if the percent-encoding is invalid. */
function decodeCredentials({ username, password }: URL): [username: string, password: string] {
  return [decodeURIComponent(username), decodeURIComponent(password)];
}

function parseProxyUrl(value: string): URL | undefined {
  try {
    const url = new URL(value.includes('://') ? value : `http://${value}`);
    decodeCredentials(url);
    // An unencoded `/`, `?` or `#` in a password ends the authority, and part of the password becomes the port.
    return /^https?:$/.test(url.protocol) && url.pathname + url.search + url.hash === '/' ? url : undefined;
  } catch {
    return undefined;
  }
}

/** Returns `undefined` when no proxy is set. Appends to `problems` for an invalid URL, without quoting its value. */
export function readProxySettings(env: NodeJS.ReadOnlyDict<string>, problems: string[]): ProxySettings | undefined {
  const [httpProxy = '', httpsProxy = httpProxy] = ['HTTP_PROXY', 'HTTPS_PROXY'].map((name) => {
    const variable = readVariable(env, name);
    const url = variable && parseProxyUrl(variable.value);
    if (variable && !url) {
      problems.push(
        `${variable.name}: must be an http:// or https:// proxy URL with no path, such as ` +
          'http://user:password@host:3128. Percent-encode special characters in the user name and password',
      );
    }
    return url?.href;
  });
  if (!httpsProxy) return undefined;
  return { httpProxy, httpsProxy, noProxy: readVariable(env, 'NO_PROXY')?.value ?? LOOPBACK_HOSTS };
}

/** Each password as written in the URL, decoded, and as sent in `Proxy-Authorization`. */
export function listProxySecrets(proxy: ProxySettings | undefined): string[] {
  return [proxy?.httpProxy, proxy?.httpsProxy].flatMap((href) => {
    const url = URL.parse(href ?? '');
    if (!url?.password) return [];
    const [username, password] = decodeCredentials(url);
    return [url.password, password, Buffer.from(`${username}:${password}`).toString('base64')];
  });
}

/** Describes the routing without credentials. */
export function describeProxy({ httpProxy, httpsProxy, noProxy }: ProxySettings): string {
  const describeRoute = (href: string): string => (href ? `uses ${new URL(href).origin}` : 'is direct');
  return `HTTPS ${describeRoute(httpsProxy)}, and HTTP ${describeRoute(httpProxy)}. NO_PROXY: ${noProxy}`;
}
