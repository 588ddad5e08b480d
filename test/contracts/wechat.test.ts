import { test } from 'vitest';
import { adapterContract } from '../helpers/adapter-contract.ts';
import { wechatDriver } from './wechat-driver.ts';

adapterContract(wechatDriver, test);
