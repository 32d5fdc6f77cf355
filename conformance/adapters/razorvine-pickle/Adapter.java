import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import java.io.BufferedInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.*;
import net.razorvine.pickle.Unpickler;
import net.razorvine.pickle.objects.ClassDict;
import net.razorvine.pickle.objects.ComplexNumber;

/** Razorvine's Pickle reads a pickle into Java's own types, by the table in its README. */
public class Adapter {
    private static final Gson JSON = new GsonBuilder().serializeNulls().create();
    private final Map<Object, Integer> ids = new IdentityHashMap<>();

    private Object node(Object value) {
        if (value == null || value instanceof Boolean || value instanceof Integer) return value;
        if (value instanceof String text) return text(text);
        if (value instanceof Long number) return node(BigInteger.valueOf(number));
        if (value instanceof BigInteger number) return Map.of("type", "int", "hex", number.toString(16));
        if (value instanceof Double number) {
            return Map.of("type", "float", "hex", HexFormat.of().toHexDigits(Double.doubleToRawLongBits(number)));
        }
        if (value instanceof ComplexNumber number) {
            return Map.of("type", "complex", "real", node(number.getReal()), "imag", node(number.getImaginary()));
        }
        if (value instanceof byte[] data) return Map.of("type", "bytes", "hex", HexFormat.of().formatHex(data));
        if (ids.containsKey(value)) return Map.of("type", "ref", "id", ids.get(value));
        int id = ids.size();
        ids.put(value, id);
        if (value instanceof Object[] items) return sequence("tuple", id, Arrays.asList(items));
        if (value instanceof List<?> items) return sequence("list", id, items);
        if (value instanceof Set<?> items) return sequence("set", id, items);
        if (value instanceof ClassDict instance) return instance(id, instance);
        if (value instanceof Map<?, ?> map) return Map.of("type", "dict", "id", id, "entries", entries(map));
        // A Calendar, a BigDecimal, a constructor and the like have no canonical form.
        return Map.of("type", "text", "id", id, "hex", HexFormat.of().formatHex(value.getClass().getName().getBytes()));
    }

    /** An instance is one map, with its class under "__class__". Only an OrderedDict's are not attributes. */
    private Object instance(int id, ClassDict instance) {
        var fields = new LinkedHashMap<Object, Object>(instance);
        fields.remove("__class__");
        String name = instance.getClassName();
        if (name.equals("collections.OrderedDict")) return Map.of("type", "dict", "id", id, "entries", entries(fields));
        int dot = name.lastIndexOf('.');
        var callable = Map.of("type", "global", "module", name.substring(0, dot), "name", name.substring(dot + 1));
        var node = new HashMap<String, Object>(Map.of("type", "record", "id", id, "callable", callable));
        if (!fields.isEmpty()) node.put("state", Map.of("type", "dict", "entries", entries(fields)));
        return node;
    }

    private List<Object> entries(Map<?, ?> map) {
        var entries = new ArrayList<Object>();
        map.forEach((key, item) -> entries.add(Arrays.asList(node(key), node(item))));
        return entries;
    }

    private Object sequence(String type, int id, Collection<?> members) {
        var items = new ArrayList<Object>();
        for (Object member : members) items.add(node(member));
        return Map.of("type", type, "id", id, "items", items);
    }

    /** A lone surrogate would not survive the JSON encoder. */
    private static Object text(String text) {
        if (StandardCharsets.UTF_8.newEncoder().canEncode(text)) return text;
        var hex = new StringBuilder();
        text.codePoints().forEach(point -> hex.append(point >= 0xD800 && point <= 0xDFFF
                ? String.format("ed%02x%02x", 0x80 | point >> 6 & 0x3F, 0x80 | point & 0x3F)
                : HexFormat.of().formatHex(Character.toString(point).getBytes(StandardCharsets.UTF_8))));
        return Map.of("type", "text", "hex", hex.toString());
    }

    /** An Error, such as running out of memory, ends the process, which the runner counts as a crash. */
    private static Map<String, Object> answer(String path) {
        Object value;
        try (var stream = new BufferedInputStream(new FileInputStream(path))) {
            value = new Unpickler().load(stream);
        } catch (IOException | RuntimeException error) {
            return Map.of("refused", error.toString());
        }
        try {
            return Collections.singletonMap("value", new Adapter().node(value));
        } catch (RuntimeException | StackOverflowError error) { // This code is ours.
            return Map.of("fault", error.toString(), "loaded", true);
        }
    }

    private static Map<String, Object> declaration() throws IOException {
        var build = new Properties();
        build.load(Unpickler.class.getResourceAsStream("/META-INF/maven/net.razorvine/pickle/pom.properties"));
        return Map.of(
                "protocol", 1, "name", "razorvine-pickle", "version", build.get("version"), "language", "Java",
                "level", "values", "profiles", List.of("bare-pickle"),
                "conversions", List.of(
                        "bytearrays-as-bytes", "frozensets-as-sets", "plain-dicts", "unordered-dicts",
                        "entries-as-attributes", "native-objects", "latin1-strings"));
    }

    public static void main(String[] arguments) throws IOException {
        var requests = new Scanner(System.in, StandardCharsets.UTF_8);
        var replies = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        requests.nextLine();
        replies.println(JSON.toJson(declaration()));
        while (requests.hasNextLine()) {
            JsonObject request = JSON.fromJson(requests.nextLine(), JsonObject.class);
            var reply = new HashMap<>(answer(request.get("path").getAsString()));
            reply.put("id", request.get("id"));
            replies.println(JSON.toJson(reply));
        }
    }
}
