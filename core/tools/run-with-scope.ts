import type { Clock } from '../common/clock.ts';
import { Redactor } from '../common/redactor.ts';
import { runAbortable, TimeoutController } from '../common/timeout.ts';
import { ToolError, type ToolScope } from '../contracts/tool.ts';

/** Only untyped JavaScript can cause this. The log shows only an error's name, so the name states the cause. */
class NonStringResultError extends TypeError {
  override readonly name = 'ResultIsNotAString';
}

/** `redact` removes from a text the secrets that were read through `scope.secret`. */
export type ScopedFunction = (scope: ToolScope, redact: (text: string) => string) => string | Promise<string>;

/**
 * Runs a tool or other extension code with `scope`. Rejects after `seconds`, or when `signal` aborts, even if `run`
 * ignores its signal. Secrets that `run` read are redacted from its result and from a `ToolError`.
 */
export async function runWithScope(
  { clock }: { clock: Clock },
  scope: Omit<ToolScope, 'signal' | 'now'>,
  { signal, seconds }: { signal?: AbortSignal; seconds?: number },
  run: ScopedFunction,
): Promise<string> {
  const timeoutMs = seconds === undefined ? undefined : seconds * 1000;
  using controller = new TimeoutController(clock, timeoutMs, () => new ToolError('The tool took too long.'));
  const redactor = new Redactor();
  const secret: ToolScope['secret'] = async (name) => {
    const value = await scope.secret(name);
    if (value) redactor.add(value);
    return value;
  };
  const redact = (text: string): string => redactor.redact(text);
  try {
    const result = await runAbortable(controller, signal, () =>
      run({ ...scope, secret, signal: controller.signal, now: clock.now() }, redact),
    );
    if (typeof result !== 'string') throw new NonStringResultError();
    return redact(result);
  } catch (error) {
    throw error instanceof ToolError ? new ToolError(redact(error.message)) : error;
  }
}
