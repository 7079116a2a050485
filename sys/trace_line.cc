#include "belay/sys/trace_line.h"

#include <array>
#include <charconv>
#include <cstring>
#include <string_view>

#include "belay/sys/descriptor.h"

namespace belay::sys::internal {
namespace {

template <class T>
T read(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T, class... Format>
std::string text(T value, Format... format) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, format...).ptr};
}

template <class Signed>
std::string integer(bool is_signed, const void* address) {
  return is_signed ? text(read<Signed>(address))
                   : text(read<std::make_unsigned_t<Signed>>(address));
}

std::string number(char kind, int bits, const void* address) {
  if (kind == 'f') return bits == 32 ? text(read<float>(address)) : text(read<double>(address));
  if (bits == 8) return integer<std::int8_t>(kind == 'i', address);
  if (bits == 16) return integer<std::int16_t>(kind == 'i', address);
  if (bits == 32) return integer<std::int32_t>(kind == 'i', address);
  return integer<std::int64_t>(kind == 'i', address);
}

const char* enumerator_name(const Library& library, std::string_view type, int value) {
  for (const Enumerator& enumerator : library.enumerators) {
    if (enumerator.value == value && enumerator.type == type) return enumerator.name;
  }
  for (const Library* used : library.uses) {
    if (const char* name = enumerator_name(*used, type, value)) return name;
  }
  return nullptr;
}

// `form` is "ptr", a number such as "i32", a struct's words such as "u32x3", or an enum's name.
std::string argument(const Library& library, std::string_view form, const void* address) {
  if (form == "ptr") {
    const auto pointer = read<std::uintptr_t>(address);
    return pointer == 0 ? "null" : "0x" + text(pointer, 16);
  }
  int bits = 0;
  const char* rest = std::from_chars(form.begin() + 1, form.end(), bits).ptr;
  if (bits == 0) {
    const int value = read<int>(address);
    const char* name = enumerator_name(library, form, value);
    return name != nullptr ? name : text(value);
  }
  if (rest == form.end()) return number(form[0], bits, address);
  std::ptrdiff_t count = 0;
  std::from_chars(rest + 1, form.end(), count);
  std::string words = "{";
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    if (i > 0) words += ", ";
    words += number(form[0], bits, static_cast<const char*>(address) + (i * bits / 8));
  }
  return words + "}";
}

std::string arguments(const Call& call) {
  if (call.entry->parameters == nullptr) return "...";
  std::string list;
  const void* const* address = call.arguments;
  for (std::string_view rest = call.entry->parameters; !rest.empty();) {
    const std::string_view parameter = take_word(rest);
    const std::size_t colon = parameter.find(':');
    list.append(list.empty() ? "" : ", ").append(parameter.substr(0, colon)).append("=");
    list += argument(*call.entry->library, parameter.substr(colon + 1), *address++);
  }
  return list;
}

}  // namespace

std::string trace_line(const Call& call, Status status, std::int64_t nanoseconds) {
  std::string line = call.entry->name + ("(" + arguments(call)) + ") -> " + status.name();
  if (!status.ok() && status.raw() != Status::kNotCalled) line += " (" + text(status.raw()) + ")";
  const double microseconds = static_cast<double>(nanoseconds) / 1000;
  return line + " [" + text(microseconds, std::chars_format::fixed, 1) + " us]";
}

}  // namespace belay::sys::internal
