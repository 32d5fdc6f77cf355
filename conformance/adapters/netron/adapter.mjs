// Netron is a viewer with no library interface, so this plays the part of its host application.
//
// Its drawing leaves out what a graph does not use. That is no fault in reading, so the tensors are taken from the
// tree that its PyTorch reader built, and each is then put through the classes that display it.

import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { callingTheLoader, serve } from '../common/serve.mjs';
import { flat, strided } from './contents.mjs';
import { BinaryStream, Tensor } from './packages/netron/base.js';
import * as pytorch from './packages/netron/pytorch.js';
import { ModelFactoryService } from './packages/netron/view.js';

const own = (file) => new URL(file, import.meta.url);
const MODULE_TABLES = ['_parameters', '_buffers', '_modules'];
const DTYPES = {
    'boolean': 'bool',
    'complex<float16>': 'complex32',
    'complex<float32>': 'complex64',
    'complex<float64>': 'complex128',
};

class ObservedFactory extends pytorch.ModelFactory {
    async open(context) {
        const reader = context.value;
        const model = await super.open(context);
        const [first, ...others] = reader.modules?.values() ?? [];
        const onlyProgram = first?._graph_module && others.length === 0 ? first : undefined;
        return Object.assign(model, { tree: reader.module ?? onlyProgram ?? reader.modules });
    }
}

const host = {
    require: async (id) => (id === './pytorch' ? { ModelFactory: ObservedFactory } : import(own(`packages/netron/${id}.js`))),
    asset: async (file) => readFileSync(own(`packages/netron/${file}`), 'utf-8'),
    error() {}, // Only what Netron can go on after comes here.
    exception() {},
};
const service = new ModelFactoryService(host);

// What Netron shows as a tensor. It shows a subclass as an ordinary object.
const TENSOR_CLASS = /^torch\.((cuda\.)?\w*Tensor|nn\.parameter\.Parameter|nested\.[\w.]+\.NestedTensor)$/;
const isTensor = (value) => TENSOR_CLASS.test(`${value.__class__?.__module__}.${value.__class__?.__name__}`);

const isModule = (value) => MODULE_TABLES.every((table) => value[table] instanceof Map);

// Each is a key, a value, and whether it is an attribute of a module that lies outside its tables.
function children(value) {
    // The rest of an exported program is its graph, whose nodes have tensors that only stand for shapes.
    if (value._graph_module) return [...(value.state_dict ?? []), ...(value.constants ?? [])];
    if (value._c?._type) {
        const type = value._c._type();
        const names = Array.from({ length: type.numAttributes() }, (_, index) => type.getAttributeName(index));
        return names.map((name) => [name, value.__getattr__(name)]);
    }
    if (value instanceof Map || Array.isArray(value)) return [...value.entries()];
    if (ArrayBuffer.isView(value)) return [];
    if (!isModule(value)) return Object.entries(value);
    return Object.entries(value).flatMap(([key, item]) => (MODULE_TABLES.includes(key) ? [...item] : [[key, item, true]]));
}

function tensorsIn(root) {
    const [found, entered, barren, modules] = [[], new Set(), new Set(), new Set()];
    // No recursion: Netron reads values that are nested deeper than the stack allows.
    const pending = [{ value: root, name: null }];
    let cycles = 0;
    while (pending.length > 0) {
        const { value, name, before, detour } = pending.pop();
        if (typeof value !== 'object' || value === null || barren.has(value)) continue;
        if (before !== undefined) {
            entered.delete(value);
            if (before === found.length + cycles) barren.add(value);
        } else if (isTensor(value)) {
            found.push([name ?? '', value]);
        } else if (entered.has(value) || (detour && modules.has(value))) {
            cycles++; // Layers that list each other have countless paths.
        } else {
            if (isModule(value)) modules.add(value);
            entered.add(value);
            pending.push({ value, before: found.length + cycles });
            for (const [key, item, aside] of children(value)) {
                const step = Object(key) === key ? '?' : String(key);
                pending.push({ value: item, name: name === null ? step : `${name}.${step}`, detour: detour || aside });
            }
        }
    }
    return found;
}

// A frozen module's weights are constants of its code. They are drawn, though they are not in its tree.
function constantsOf(root) {
    const drawn = root?._c?._has_method?.('forward') && root.code_with_constants[1].const_mapping;
    return drawn ? tensorsIn({ CONSTANTS: drawn }) : [];
}

function displayed(model, tensor) {
    const drawing = callingTheLoader(() => new model.constructor({ type: () => null }, { module: tensor }));
    const { initializer } = drawing.modules[0].nodes[0].inputs[0].value[0];
    return callingTheLoader(() => {
        const shown = new Tensor(initializer);
        if (!shown.empty) shown.toString(); // Where this throws, Netron shows an error in place of the values.
        return shown;
    });
}

async function load(path) {
    const stream = (file) => new BinaryStream(new Uint8Array(readFileSync(file)));
    const fetch = async (file) => stream(join(dirname(path), file));
    const model = await service.open({ ...host, identifier: basename(path), stream: stream(path), entries: new Map(), fetch });
    if (model.tree === undefined) throw new Error(`it is shown as ${model.format}, not as a PyTorch file`);
    return model;
}

// The protocol has only integers here, so -1 stands for whatever else Netron holds.
const integers = (items) => Array.from(items, (item) => (typeof item === 'bigint' || Number.isInteger(item) ? Number(item) : -1));

function rows(name, tensor, hashAbove) {
    if (tensor.layout) return ['indices', 'values'].flatMap((part) => rows(`${name}.${part}`, new Tensor(tensor[part]), hashAbove));
    const dtype = DTYPES[tensor.type.dataType] ?? tensor.type.dataType.replace(/^float8/, 'float8_');
    const row = { name, dtype, shape: integers(tensor.type.shape.dimensions) };
    if (tensor.empty) return [{ ...row, data: row.shape.includes(0) ? '' : null }];
    const data = littleEndian(tensor);
    const packed = /^quint\dx\d$/.test(dtype);
    if (packed || !tensor.stride) return [{ ...row, ...flat(data, hashAbove) }];
    const size = (/\d+/.exec(dtype)?.[0] ?? 8) / 8;
    return [{ ...row, ...strided(data, Math.ceil(size), row.shape, integers(tensor.stride), hashAbove) }];
}

// Netron keeps the stored bytes, and says in `encoding` how it decodes them.
function littleEndian(tensor) {
    const bits = /(16|32|64)>?$/.exec(tensor.type.dataType)?.[1];
    return tensor.encoding === '>' && bits ? Buffer.from(tensor.data)[`swap${bits}`]() : tensor.data;
}

const declaration = {
    name: 'netron',
    version: /==(\S+)/.exec(readFileSync(own('requirements.txt'), 'utf-8'))[1],
    profiles: ['core', 'ecosystem', 'published', 'legacy', 'zip', 'tensors', 'objects', 'pickle', 'torchscript', 'historic', 'safety'],
    conversions: ['exact-widening'],
};
await serve(declaration, load, (model, hashAbove) =>
    [...tensorsIn(model.tree), ...constantsOf(model.tree)]
        .flatMap(([name, tensor]) => rows(name, displayed(model, tensor), hashAbove)));
