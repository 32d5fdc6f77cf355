// libtorch's torch::pickle_save as a writer. C++ has no Parameter, and devices would take a GPU of each kind.
#include <ATen/ATen.h>
#include <torch/serialize.h>
#include <torch/version.h>

#include <bit>
#include <fstream>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

using nlohmann::json;

// Makes the value of one request.
class Values {
  std::map<int, at::Storage> storages;

  static double real(const json& node) {
    return std::bit_cast<double>(std::stoull(node["hex"].get<std::string>(), nullptr, 16));
  }

  static at::Storage read(const json& node) {
    if (node.contains("file")) {
      auto path = node["file"].get<std::string>();
      return at::from_file(path, false, std::ifstream(path, std::ios::ate).tellg(), at::kByte).storage();
    }
    auto hex = node.value("view", node)["data"].get<std::string>();
    auto bytes = at::empty(hex.size() / 2, at::kByte);
    for (size_t at = 0; at < hex.size(); at += 2) {
      bytes.data_ptr<uint8_t>()[at / 2] = std::stoi(hex.substr(at, 2), nullptr, 16);
    }
    return bytes.storage();
  }

  static at::Tensor quantized(const at::Tensor& integers, const json& node) {
    std::vector<double> scales;
    std::vector<int64_t> zeros;
    for (auto& scale : node["scales"]) scales.push_back(real(scale));
    for (auto& zero : node["zero_points"]) zeros.push_back(real(zero));
    if (node["axis"].is_null()) return at::_make_per_tensor_quantized_tensor(integers, scales[0], zeros[0]);
    return at::_make_per_channel_quantized_tensor(integers, at::tensor(scales), at::tensor(zeros), node["axis"]);
  }

  at::Tensor tensor(const json& node) {
    auto name = node["dtype"].get<std::string>();
    auto dtype = c10::getStringToDtypeMap().at(node.contains("scales") ? name.substr(1) : name);
    if (!storages.contains(node["storage"])) storages[node["storage"]] = read(node);
    auto view = node.value("view", json{{"offset", 0}, {"strides", json::array()}});
    auto shape = node["shape"].get<std::vector<int64_t>>();
    auto strides = node.contains("view") ? view["strides"].get<std::vector<int64_t>>() : at::detail::defaultStrides(shape);
    auto made = at::empty({0}, dtype).set_(storages[node["storage"]], view["offset"].get<int64_t>(), shape, strides);
    return node.contains("scales") ? quantized(made, node) : made;
  }

  // The type that a C++ program would give a container of these.
  static c10::TypePtr common(const std::vector<c10::IValue>& items) {
    auto all = [&](auto test) { return std::all_of(items.begin(), items.end(), std::mem_fn(test)); };
    if (all(&c10::IValue::isTensor)) return c10::TensorType::get();
    if (all(&c10::IValue::isString)) return c10::StringType::get();
    if (all(&c10::IValue::isInt)) return c10::IntType::get();
    if (all(&c10::IValue::isDouble)) return c10::FloatType::get();
    return c10::AnyType::get();
  }

 public:
  c10::IValue of(const json& node) {
    if (node.is_null()) return {};
    if (node.is_boolean()) return node.get<bool>();
    if (node.is_number()) return node.get<int64_t>();
    if (node.is_string()) return node.get<std::string>();
    auto type = node["type"].get<std::string>();
    if (type == "tensor") return tensor(node);
    if (type == "float") return real(node);
    if (type == "bytes") throw std::invalid_argument("an IValue cannot hold bytes");
    if (type == "int") {
      try {
        return static_cast<int64_t>(std::stoll(node["hex"].get<std::string>(), nullptr, 16));
      } catch (const std::out_of_range&) {
        throw std::invalid_argument("an IValue cannot hold an integer beyond 64 bits");
      }
    }
    std::vector<c10::IValue> keys, items;
    for (auto& item : node.value("items", json::array())) items.push_back(of(item));
    for (auto& entry : node.value("entries", json::array())) {
      keys.push_back(of(entry[0]));
      items.push_back(of(entry[1]));
    }
    if (type == "tuple") return c10::ivalue::Tuple::create(items);
    if (type == "list") {
      c10::impl::GenericList list(common(items));
      for (auto& item : items) list.push_back(item);
      return list;
    }
    c10::impl::GenericDict dict(keys.empty() ? c10::StringType::get() : common(keys), common(items));
    for (size_t at = 0; at < keys.size(); at++) dict.insert(keys[at], items[at]);
    return dict;
  }
};

json answer(const json& request) {
  if (request["op"] == "hello") {
    return {{"protocol", 1},
            {"subject", "writer"},
            {"name", "libtorch"},
            {"version", TORCH_VERSION},
            {"language", "C++"},
            {"profiles", {"flat", "dtypes", "views", "tied", "nested", "values", "quantized"}}};
  }
  try {
    auto bytes = torch::pickle_save(Values().of(request["value"]));
    std::ofstream(request["path"].get<std::string>(), std::ios::binary).write(bytes.data(), bytes.size());
    return {{"id", request["id"]}, {"saved", true}};
  } catch (const c10::Error& error) {
    return {{"id", request["id"]}, {"refused", error.what_without_backtrace()}};
  } catch (const std::invalid_argument& error) {
    return {{"id", request["id"]}, {"refused", error.what()}};
  }
}

int main() {
  for (std::string line; std::getline(std::cin, line);) std::cout << answer(json::parse(line)) << std::endl;
}
