import { FoyerError } from '../../core/common/errors.ts';
import type { DiagnosticEnvironment, DiagnosticResult } from '../../core/contracts/platform.ts';
import { WechatApiClient } from './api-client.ts';
import { WechatApiError } from './errors.ts';
import type { WechatConfig } from './platform.ts';

const IP_NOT_ALLOWED_CODE = 40164;

function rethrowWithAdvice(error: unknown): never {
  if (!(error instanceof WechatApiError)) throw error;
  const advice = error.errcode === IP_NOT_ALLOWED_CODE ? 'Add the address to it' : 'Compare the keys with those';
  throw new FoyerError(error.code, `${error.message}. ${advice} in the account's developer settings`);
}

export async function* diagnoseAccount(
  config: WechatConfig,
  environment: DiagnosticEnvironment,
): AsyncGenerator<DiagnosticResult> {
  const canUseSendApi = await new WechatApiClient(config, environment).probeSendPermission().catch(rethrowWithAdvice);
  yield { status: 'ok', detail: 'app_id, app_secret and the address of this machine are accepted' };
  if (canUseSendApi === false) {
    yield {
      status: 'warning',
      detail: 'The customer-service API is closed to it, so a message gets one reply, within 14 s. Verify the account',
    };
  }
  if (config.plaintext) {
    yield {
      status: 'warning',
      detail: 'plaintext = true leaves messages unsigned. Unless it is a test account, set encoding_aes_key instead',
    };
  }
}
