import type { Platforms } from '../core/config/accounts.ts';
import { discord } from './discord/platform.ts';
import { onebot } from './onebot/platform.ts';
import { qq } from './qq/platform.ts';
import { slack } from './slack/platform.ts';
import { telegram } from './telegram/platform.ts';
import { wechat } from './wechat/platform.ts';
import { wechaty } from './wechaty/platform.ts';

/** The values of `type` in `[channels.<name>]`. */
export const platforms: Platforms = { telegram, discord, slack, qq, onebot, wechat, wechaty };
