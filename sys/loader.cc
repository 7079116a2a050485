#include "belay/sys/loader.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>

#include "belay_toolkit.h"

namespace belay::sys {
namespace internal {
namespace {

// One file that a library's code is in.
struct Copy {
  void* handle = nullptr;
  std::string path{};
  Version version{};
};

struct State {
  std::string named_path;
  bool tried = false;
  Origin outcome = Origin::kMissingLibrary;
  std::string failure;
  Copy copy;

  bool is_open() const { return outcome == Origin::kLibrary; }
};

// Never destroyed, so that destructors that run at exit can still make calls.
struct Loader {
  std::mutex mutex;
  std::map<const Library*, State> states;
};

Loader& loader() {
  static auto* const instance = new Loader;
  return *instance;
}

Address symbol_in(const Library& library, void* handle, const char* symbol) {
  if (library.linked.empty()) return reinterpret_cast<Address>(dlsym(handle, symbol));
  for (const LinkedSymbol& linked : library.linked) {
    if (std::string_view(linked.name) == symbol) return linked.address;
  }
  return nullptr;
}

Version version_from(const Library& library, Address function) {
  if (function == nullptr) return {};
  return library.version_by_property
             ? query_version(reinterpret_cast<int (*)(int, int*)>(function)).value
             : query_version(reinterpret_cast<int (*)(int*)>(function)).value;
}

std::string file_with(Address function) {
  Dl_info info{};
  const bool found = dladdr(reinterpret_cast<void*>(function), &info) != 0;
  return found && info.dli_fname != nullptr ? info.dli_fname : "";
}

Copy examine(const Library& library, void* handle) {
  Copy copy{handle};
  if (library.version_symbol != nullptr) {
    const Address function = symbol_in(library, handle, library.version_symbol);
    copy.version = version_from(library, function);
    if (handle == nullptr) copy.path = file_with(function);
  }
  if (link_map* map = nullptr; handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0) {
    copy.path = map->l_name;
  }
  return copy;
}

std::string describe(const char* title, const Copy& copy) {
  const auto [major, minor, patch] = copy.version;
  std::string text = title;
  if (copy.version != Version{}) {
    text += " " + std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
  }
  return text + " (" + copy.path + ")";
}

std::string in_toolkit(const Library& library) {
  return std::string(BELAY_TOOLKIT_LIBRARY_DIR "/") + library.soname;
}

std::string wrong_major(const Library& library, const Copy& copy) {
  return describe(library.title, copy) + " is for another major version of CUDA; this program " +
         "was built with " + toolkit_name(BELAY_TOOLKIT_VERSION) + " and " + library.title + " " +
         std::to_string(library.built_against.major) + "." +
         std::to_string(library.built_against.minor) + " (" + in_toolkit(library) + ")";
}

// Empty if the copy can be used.
std::string version_conflict(const Library& library, const Copy& copy) {
  if (library.version_symbol == nullptr || !library.linked.empty()) return "";
  if (copy.version.major != library.built_against.major ||
      copy.version.minor < library.lowest_minor || copy.version.minor > library.highest_minor) {
    return wrong_major(library, copy);
  }
  if (library.companion_title == nullptr) return "";

  // The companion is among this copy's own dependencies, or in the process, or not yet loaded.
  void* loaded = dlopen(library.companion_soname, RTLD_LAZY | RTLD_NOLOAD);
  std::string conflict;
  for (void* handle : {copy.handle, loaded}) {
    if (handle == nullptr) continue;
    const Address function = symbol_in(library, handle, library.companion_version_symbol);
    if (function == nullptr) continue;
    const Copy companion{handle, file_with(function), version_from(library, function)};
    if (companion.version != copy.version) {
      conflict = describe(library.title, copy) + " and " +
                 describe(library.companion_title, companion) + " are from different installs";
    }
  }
  if (loaded != nullptr) dlclose(loaded);
  return conflict;
}

// Adds the system's reason to `reasons` on failure.
void* open_file(const std::string& path, std::string& reasons) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) reasons.append(reasons.empty() ? "" : "; ").append(dlerror());
  return handle;
}

void* search(const Library& library, std::string& reasons) {
  if (void* handle = dlopen(library.soname, RTLD_LAZY | RTLD_NOLOAD)) return handle;
  if (void* handle = open_file(in_toolkit(library), reasons)) return handle;
  if (void* handle = open_file(library.soname, reasons)) return handle;

  // Another major cannot be used, but it makes for a better message than "not found".
  std::string ignored;
  for (std::string_view rest = library.other_sonames; !rest.empty();) {
    const std::string soname(rest.substr(0, rest.find(' ')));
    rest.remove_prefix(std::min(rest.size(), soname.size() + 1));
    if (void* handle = library.version_symbol ? open_file(soname, ignored) : nullptr) return handle;
  }
  return nullptr;
}

void open(const Library& library, State& state) {
  state.tried = true;
  state.outcome = Origin::kMissingLibrary;
  void* handle = nullptr;
  if (library.linked.empty()) {
    const char* variable = secure_getenv(library.path_variable);
    const std::string path = state.named_path.empty() && variable ? variable : state.named_path;
    std::string reasons;
    handle = path.empty() ? search(library, reasons) : open_file(path, reasons);
    if (handle == nullptr) {
      state.failure = "cannot open " + std::string(library.title) + " (" + reasons + "); " +
                      library.path_variable + " can name the file";
      return;
    }
    if (library.version_symbol != nullptr && dlsym(handle, library.version_symbol) == nullptr) {
      state.failure = examine(library, handle).path + " is not " + library.title + ": it has no " +
                      library.version_symbol;
      dlclose(handle);
      return;
    }
  }
  state.copy = examine(library, handle);
  state.failure = version_conflict(library, state.copy);
  state.outcome = state.failure.empty() ? Origin::kLibrary : Origin::kVersionMismatch;
  if (!state.is_open()) dlclose(handle);
}

// Runs `action` on the library's state, under the lock.
template <class Action>
auto with_state(const Library& library, Action action) {
  const std::lock_guard lock(loader().mutex);
  return action(loader().states[&library]);
}

}  // namespace

Symbol find_symbol(const Library& library, const char* symbol) {
  return with_state(library, [&](State& state) -> Symbol {
    if (!state.tried) open(library, state);
    if (!state.is_open() || symbol == nullptr) return {nullptr, state.outcome};
    const Address address = symbol_in(library, state.copy.handle, symbol);
    return {address, address != nullptr ? Origin::kLibrary : Origin::kMissingSymbol};
  });
}

Address find_symbol_if_open(const Library& library, const char* symbol) {
  return with_state(library, [&](const State& state) {
    const bool usable = state.is_open() || !library.linked.empty();
    return usable ? symbol_in(library, state.copy.handle, symbol) : nullptr;
  });
}

const char* opened_path(const Library& library) {
  return with_state(library, [](const State& state) { return state.copy.path.c_str(); });
}

std::string opened_description(const Library& library) {
  return with_state(library, [&](const State& s) { return describe(library.title, s.copy); });
}

std::string failure_to_open(const Library& library) {
  return with_state(library, [&](const State& state) {
    return state.is_open() ? library.title + std::string(" could not be opened at the time")
                           : state.failure;
  });
}

std::string toolkit_name(int version) {
  return "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace internal

bool set_library_path(const Library& library, const char* path) {
  return internal::with_state(library, [&](internal::State& state) {
    if (state.is_open() || !library.linked.empty()) return false;
    state.named_path = path != nullptr ? path : "";
    state.tried = false;
    return true;
  });
}

Returned<Version> library_version(const Library& library) {
  return library.query_version != nullptr ? library.query_version() : Returned<Version>{};
}

}  // namespace belay::sys
