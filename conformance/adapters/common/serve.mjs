// The adapter protocol, for the adapters in JavaScript.

import { createInterface } from 'node:readline';

export const hex = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('hex');

// What a lazy loader threw while its answer was being described.
class Refusal extends Error {}

export function callingTheLoader(call) {
    try {
        return call();
    } catch (error) {
        throw new Refusal(String(error));
    }
}

// Whatever `load` throws is a refusal. `describe` is ours, so what it throws is a fault of the adapter.
export async function serve(declaration, load, describe) {
    console.log = console.error; // Standard output is the protocol's.
    for await (const line of createInterface({ input: process.stdin })) {
        const request = JSON.parse(line);
        const reply = request.op === 'hello'
            ? JSON.stringify({ protocol: 1, language: 'JavaScript', ...declaration })
            : await answer(request, load, describe);
        process.stdout.write(`${reply}\n`);
    }
}

async function answer({ id, path, level, hash_above: hashAbove = 1 << 24 }, load, describe) {
    let loaded;
    try {
        loaded = await load(path);
    } catch (error) {
        return JSON.stringify({ id, refused: String(error) });
    }
    try {
        return JSON.stringify({ id, [level === 'values' ? 'value' : 'tensors']: describe(loaded, hashAbove) });
    } catch (error) {
        return JSON.stringify(error instanceof Refusal ? { id, refused: error.message } : { id, fault: String(error), loaded: true });
    }
}
