import { expect, test } from 'vitest';
import { readAudioFixture } from '../helpers/audio.ts';
import { SMALL_JPEG } from '../helpers/images.ts';
import { createTelegramDeployment } from '../helpers/telegram-deployment.ts';

test('the built command answers a Telegram voice note about an earlier photo', async () => {
  const { bot, model, ask, start } = await createTelegramDeployment({ transcription_model: 'local/whisper' });
  bot.files.set('receipt', SMALL_JPEG).set('voice', readAudioFixture('opus.ogg'));
  model.transcribe = () => ({ text: 'What is the total?' });
  await start();
  await ask(501, '', { fields: { photo: [{ file_id: 'receipt' }] } });
  await ask(501, '', { fields: { voice: { file_id: 'voice', duration: 2, mime_type: 'audio/ogg' } } });
  expect(model.requests.at(-1).messages).toMatchObject([
    { images: [expect.stringContaining('image/jpeg')] },
    { role: 'assistant' },
    { content: expect.stringMatching(/transcript.*What is the total\?/) },
  ]);
});
