"""LLVM text IR to machine code, by llvmlite, which is imported at the first compile."""

import atexit
import functools
import os
import threading
from typing import Any, NamedTuple

# Held inside LLVM, whose own locks a fork would leave taken.
_lock = threading.RLock()
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
# From here on daemon threads stay out of LLVM, whose globals are about to be destroyed.
atexit.register(_lock.acquire)

# What keeps each entry's code alive: its library and its JIT. Each kernel has a JIT of its own,
# because a shared one keeps about 8 KB of every dropped kernel.
_owners: dict[int, tuple[Any, Any]] = {}


@functools.cache
def _binding() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@functools.cache
def _native_machine(optimize: bool) -> Any:
    llvm = _binding()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=2 if optimize else 0,
        reloc="pic",
        codemodel="small",
    )


def _object_file(source: str, optimize: bool) -> bytes:
    llvm = _binding()
    machine = _native_machine(optimize)
    # A context keeps every constant that it has seen, so each module gets its own.
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple = machine.triple
        module.data_layout = str(machine.target_data)
        module.verify()
        return bytes(machine.emit_object(module))


def compile_module(source: str, entry: str, optimize: bool) -> int:
    """Verifies and compiles `source`. Returns the address of `entry`, valid until `release`."""
    with _lock:
        llvm = _binding()
        builder = llvm.JITLibraryBuilder().add_object_img(_object_file(source, optimize))
        # JITLink keeps code and constants together, as the small code model needs.
        jit = llvm.create_lljit_compiler(use_jit_link=True)
        library = builder.add_current_process().export_symbol(entry).link(jit, "kernel")
        address: int = library[entry]
        _owners[address] = (library, jit)
        return address


def release(address: int) -> None:
    """Frees the code that `compile_module` put at `address`."""
    with _lock:
        for owner in _owners.pop(address):
            owner.close()


class Description(NamedTuple):
    """LLVM's version, and the CPU that it compiles for."""

    version: str
    cpu: str
    features: list[str]


def describe() -> Description:
    """Loads LLVM and describes it."""
    with _lock:
        llvm = _binding()
        features = [name for name, is_present in llvm.get_host_cpu_features().items() if is_present]
        version = ".".join(map(str, llvm.llvm_version_info))
        return Description(version, llvm.get_host_cpu_name(), sorted(features))
