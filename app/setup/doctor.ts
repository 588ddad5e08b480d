import { statSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { describeError } from '../../core/common/errors.ts';
import { describeProxy } from '../../core/common/proxy.ts';
import { Redactor } from '../../core/common/redactor.ts';
import type { Config } from '../../core/config/config.ts';
import type { DiagnosticResult } from '../../core/contracts/platform.ts';
import { getKeySource } from '../services.ts';
import {
  type Check,
  type CheckResult,
  DEFAULT_CHECK_TIMEOUT_MS,
  reportFailure,
  reportOk,
  reportWarning,
  runCheck,
} from './check.ts';
import { createAccountCheck } from './checks/account.ts';
import { createGatewayCheck } from './checks/gateway.ts';
import { StoreDiagnostics } from './checks/store.ts';

/** Each MCP check can start a process, and every workspace can have its own server. */
const MAX_CONCURRENT_CHECKS = 16;
const WORLD_READ_WRITE_BITS = 0o006;

function checkFilePermissions(paths: string[]): DiagnosticResult[] {
  if (process.platform === 'win32') return [];
  return [...new Set(paths)].flatMap((path) => {
    try {
      const file = statSync(path);
      if (!file.isFile() || (file.mode & WORLD_READ_WRITE_BITS) === 0) return [];
      return [reportWarning(`${path} is accessible to every user of this machine. Run: chmod 600 ${path}`)];
    } catch {
      return [];
    }
  });
}

function inspectConfig(config: Config, cwd: string): DiagnosticResult[] {
  return [
    reportOk(config.path ? `${config.path} is valid` : 'There is no config file, so the environment alone is used'),
    ...checkFilePermissions(
      [join(cwd, '.env'), join(config.directory, '.env'), getKeySource(config).file ?? []].flat(),
    ),
    ...(config.accounts.length > 0 ? [] : [reportWarning('No platform is connected. Add a [channels.<name>] table')]),
  ];
}

/** Checks a deployment without changing it. `timeoutMs` applies to each check. */
export async function runDiagnostics(
  readConfig: () => Config,
  cwd: string,
  timeoutMs = DEFAULT_CHECK_TIMEOUT_MS,
): Promise<CheckResult[]> {
  const toConfigResults = (findings: DiagnosticResult[]): CheckResult[] =>
    findings.map((finding) => ({ check: 'config', ...finding }));
  let config: Config;
  try {
    config = readConfig();
  } catch (error) {
    return toConfigResults([reportFailure(describeError(error)), ...checkFilePermissions([join(cwd, '.env')])]);
  }
  const redactor = new Redactor();
  for (const secret of [...config.secrets, config.env.FOYER_MASTER_KEY ?? '']) redactor.add(secret);
  const runChecks = async (checks: Check[], concurrency: number): Promise<CheckResult[]> =>
    (await pLimit(concurrency).map(checks, (check) => runCheck(check, timeoutMs, redactor))).flat();

  const { proxy } = config;
  const proxyResults = proxy ? [{ check: 'proxy', ...reportOk(describeProxy(proxy)) }] : [];
  const networkResults = runChecks(
    [...config.accounts.map((account) => createAccountCheck(account, config)), createGatewayCheck(config)],
    MAX_CONCURRENT_CHECKS,
  );
  const diagnostics = await StoreDiagnostics.open(config, redactor);
  const storeResults = await runChecks(diagnostics.checks, 1);
  await diagnostics.close();
  const dependencyResults = await runChecks(diagnostics.dependencyChecks, MAX_CONCURRENT_CHECKS);
  return [
    ...toConfigResults(inspectConfig(config, cwd)),
    ...proxyResults,
    ...storeResults,
    ...dependencyResults,
    ...(await networkResults),
  ];
}
