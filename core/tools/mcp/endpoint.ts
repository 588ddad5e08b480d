import { listProxySecrets, type ProxySettings } from '../../common/proxy.ts';
import { Redactor } from '../../common/redactor.ts';
import { type McpServerConfig, SECRET_REFERENCE } from '../../config/mcp.ts';
import { extractUrlPasswords, stripAuthScheme } from '../../config/variables.ts';

/**
 * A shorter value whose name does not match `SECRET_NAME_PATTERN` is not redacted: it may be a word such as
 * `production`.
 */
const MIN_SECRET_LENGTH = 12;
const SECRET_NAME_PATTERN = /token|secret|key|pass|pwd|auth|cred|cookie|session|sig/i;

/** A server's settings, resolved for one workspace. */
export interface McpEndpoint {
  /** With the workspace's secrets filled in. */
  server: McpServerConfig;
  directory: string;
  proxy?: ProxySettings;
  /** Redacts every secret that the server receives. */
  redactor: Redactor;
}

function listSecretValues({ env, headers, url, args = [] }: McpServerConfig): string[] {
  const entries = [...Object.entries({ ...env, ...headers }), ...(url ? new URL(url).searchParams : [])];
  const values = entries
    .filter(([name, value]) => SECRET_NAME_PATTERN.test(name) || value.length >= MIN_SECRET_LENGTH)
    .map(([, value]) => value.trim());
  return [...values.map(stripAuthScheme), ...[...values, ...args].flatMap(extractUrlPasswords)];
}

/** `secrets` must contain every name that `listRequiredSecrets(config)` returns. */
export function resolveEndpoint(
  config: McpServerConfig,
  secrets: Map<string, string>,
  directory: string,
  proxy?: ProxySettings,
): McpEndpoint {
  const expandSecrets = (values: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(
      Object.entries(values).map(([key, value]) => [
        key,
        value.replace(SECRET_REFERENCE, (_, name: string) => secrets.get(name.toUpperCase()) ?? ''),
      ]),
    );
  const server = { ...config, env: expandSecrets(config.env), headers: expandSecrets(config.headers) };
  const redactor = new Redactor();
  for (const secret of [...secrets.values(), ...listSecretValues(server), ...listProxySecrets(proxy)])
    redactor.add(secret);
  return { server, directory, proxy, redactor };
}
