import { test } from 'vitest';
import { adapterContract } from '../helpers/adapter-contract.ts';
import { wechatyDriver } from './wechaty-driver.ts';

adapterContract(wechatyDriver, test);
