// Shared libraries opened at run time. None is ever closed: they may own threads and exit handlers.
#pragma once

#include <string>
#include <vector>

namespace towline::platform {

class Library {
 public:
  Library() = default;

  // Opens a path or a bare name, which is never looked for in the current folder unless the user
  // has put that on the loader's path. On failure the result is empty and `problem` says why.
  static Library open(const std::string& path, std::string& problem);

  // The copy that the process has already loaded, if any. Cheap enough for every call.
  static Library loaded(const char* name);

  explicit operator bool() const { return handle_ != nullptr; }
  std::string path() const;

  // False if the library lacks the function.
  template <class Function>
  bool find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(symbol(name));
    return function != nullptr;
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
};

// The name of a library's file, such as libtowline.so or towline.dll for "towline".
std::string library_file(const std::string& stem);

// The folder of the file that holds this code.
const std::string& own_folder();

bool file_exists(const std::string& path);
// For a library that opens files through the C library, which on Windows does not read UTF-8.
std::string path_for_c(const std::string& existing);

// Where NVIDIA's libraries are looked for, in order. An empty name stands for the loader's own.
std::vector<std::string> library_folders();
void add_library_folder(const std::string& folder);
// The last of those: where this system keeps a toolkit's libraries.
std::vector<std::string> toolkit_folders();

}  // namespace towline::platform
