// Whether the Python objects that a trace read are still as they were. `pullback._captures` says
// which they are. Every compiled call asks, so most checks compare a pointer or two.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <vector>

namespace pullback::python {

// It keeps alive whatever it compares, so that no other object can take that address.
class Watch {
 public:
  // What a closure's cell holds.
  void add_cell(nanobind::handle cell);
  // A function's code and defaults.
  void add_function(nanobind::handle function);
  // What one of an object's `__slots__` holds.
  void add_slot(nanobind::handle object, nanobind::handle descriptor);
  // Which class and which `__dict__` an object has.
  void add_instance(nanobind::handle object);
  // What a dict, or a class's own dict, has for `key`, or that it has nothing.
  void add_entry(nanobind::handle owner, nanobind::handle key);
  // One item of a list.
  void add_item(nanobind::handle list, Py_ssize_t index);
  // Everything that a container or another object refers to directly.
  void add_contents(nanobind::handle object);
  // Where a NumPy array's elements are, their dtype, and whether they may be written.
  void add_layout(nanobind::handle array);
  // That a NumPy array has the bytes of its row-major `copy`.
  void add_elements(nanobind::handle array, nanobind::handle copy);
  // That `probe()` gives a result equal to today's.
  void add_probe(nanobind::handle probe);

  [[nodiscard]] bool holds() const;
  int traverse(visitproc visit, void* arg) const;

 private:
  struct Word {
    PyObject* const* place;
    PyObject* value;
  };
  struct Instance {
    PyObject* object;
    PyObject* dict;
  };
  struct Entry {
    PyObject* dict;
    PyObject* key;
    PyObject* value;
  };
  struct Item {
    PyObject* list;
    Py_ssize_t index;
    Py_ssize_t length;  // Matters only to an index from the end.
    PyObject* value;
  };
  struct Contents {
    PyObject* object;
    std::vector<PyObject*> parts;
  };
  struct Layout {
    PyObject* array;
    const char* data;
    PyObject* dtype;
    bool is_writeable;
    std::vector<Py_ssize_t> sizes_and_strides;
  };
  struct Elements {
    PyObject* array;
    PyObject* copy;
    std::int64_t item_size;
    std::int64_t bytes;
  };
  struct Probe {
    PyObject* function;
    PyObject* result;
  };

  PyObject* keep(nanobind::handle object);
  void add_word(nanobind::handle owner, PyObject* const* place);

  static bool holds(const Word& word);
  static bool holds(const Instance& instance);
  static bool holds(const Entry& entry);
  static bool holds(const Item& item);
  static bool holds(const Contents& contents);
  static bool holds(const Layout& layout);
  static bool holds(const Elements& elements);
  static bool holds(const Probe& probe);

  std::vector<nanobind::object> kept_;
  std::vector<Word> words_;
  std::vector<Instance> instances_;
  std::vector<Entry> entries_;
  std::vector<Item> items_;
  std::vector<Contents> contents_;
  std::vector<Layout> layouts_;
  std::vector<Elements> elements_;
  std::vector<Probe> probes_;
};

}  // namespace pullback::python
