"""A simulated RISC-V chip for OpenOCD: a JTAG port and a debug module, with QEMU as the core.

It makes the socket `jtag` for OpenOCD's remote_bitbang and the serial device `console` in the
working directory, prints a line, and ends with its stdin. Its RAM lasts from one connection to the
next, as a real chip's does. The registers are those of the RISC-V Debug Specification 0.13.
"""

import os
import re
import select
import socket
import subprocess
import sys
import tty

IDCODE = 0x1BADC0DF
RESET_VECTOR, EBREAK, PC = 0x1000, 0x00100073, 32
DCSR, DPC = 0x7B0, 0x7B1

# For each state of the TAP, the next one with TMS low and with TMS high.
NEXT = {"reset": ("idle", "reset"), "idle": ("idle", "select-dr")}
for path, other in (("dr", "select-ir"), ("ir", "reset")):
    NEXT[f"select-{path}"] = (f"capture-{path}", other)
    NEXT[f"capture-{path}"] = NEXT[f"shift-{path}"] = (f"shift-{path}", f"exit1-{path}")
    NEXT[f"exit1-{path}"] = (f"pause-{path}", f"update-{path}")
    NEXT[f"pause-{path}"] = (f"pause-{path}", f"exit2-{path}")
    NEXT[f"exit2-{path}"] = (f"shift-{path}", f"update-{path}")
    NEXT[f"update-{path}"] = ("idle", "select-dr")


class Core:
    """QEMU, through its GDB stub."""

    def __init__(self, stub):
        self.stub, self.unread, self.is_running = stub, b"", False
        self.description("target.xml")
        found = re.search(r'"mstatus"[^>]*regnum="(\d+)"', self.description("riscv-csr.xml"))
        self.first_csr = int(found[1]) - 0x300

    def send(self, text):
        self.stub.sendall(f"${text}#{sum(text.encode()) % 256:02x}".encode())

    def receive(self):
        while not (packet := re.search(rb"\$([^#]*)#..", self.unread)):
            self.unread += self.stub.recv(65536)
        self.unread = self.unread[packet.end() :]
        self.stub.sendall(b"+")
        return packet[1].decode()

    def ask(self, text):
        self.send(text)
        return self.receive()

    def description(self, name):
        text = ""
        while (part := self.ask(f"qXfer:features:read:{name}:{len(text):x},700"))[0] == "m":
            text += part[1:]
        return text + part[1:]

    def number(self, request):
        answer = self.ask(request)
        return None if answer[:1] in ("", "E") else int.from_bytes(bytes.fromhex(answer), "little")

    def set(self, register, value):
        return self.ask(f"P{register:x}={value.to_bytes(4, 'little').hex()}") == "OK"

    def run(self):
        self.send("c")
        self.stub.recv(1)
        self.is_running = True

    def has_stopped(self):
        if self.is_running and select.select([self.stub], [], [], 0)[0]:
            self.receive()
            self.is_running = False
            return True
        return False

    def halt(self):
        if self.is_running:
            self.stub.sendall(b"\x03")
            self.receive()
            self.is_running = False


class DebugModule:
    def __init__(self, core):
        self.core, self.is_halted, self.has_reset = core, False, False
        self.control = self.data = self.error = self.dcsr = 0
        self.sbcs, self.address, self.bus_data, self.ebreaks = 0, 0, 0, set()
        core.ask(f"Z0,{RESET_VECTOR:x},4")

    def halt(self, cause):
        self.core.halt()
        self.is_halted, self.dcsr = True, self.dcsr & ~0x1C3 | cause << 6 | 3

    def status(self):
        if self.core.has_stopped():
            if self.core.number(f"p{PC:x}") == RESET_VECTOR:
                self.has_reset = True
            else:
                self.halt(cause=1)
        return 0x30082 | (0x300 if self.is_halted else 0xC00) | self.has_reset * 0xC0000

    def access_register(self, command):
        number, is_write = command & 0xFFFF, command >> 16 & 1
        if command >> 24 or command >> 20 & 7 != 2 or not self.is_halted:
            self.error = 2
        elif number == DCSR:
            self.dcsr = self.data if is_write else self.dcsr
            self.data = self.dcsr | 4 << 28
        elif 0x7A0 <= number < 0x7B0 or number > 0x101F:
            self.error = 3
        else:
            own = number - 0x1000 if number >= 0x1000 else self.core.first_csr + number
            own = PC if number == DPC else own
            if is_write:
                self.core.set(own, self.data)
            elif (value := self.core.number(f"p{own:x}")) is None:
                self.error = 3
            else:
                self.data = value

    def access_bus(self, value=None):
        width = 1 << (self.sbcs >> 17 & 7)
        if value is None:
            self.bus_data = self.core.number(f"m{self.address:x},{width}") or 0
        else:
            self.core.ask(f"M{self.address:x},{width}:{value.to_bytes(4, 'little')[:width].hex()}")
            # Under a debugger, an ebreak halts the core.
            if value == EBREAK:
                self.core.ask(f"Z0,{self.address:x},4")
                self.ebreaks.add(self.address)
            elif self.address in self.ebreaks:
                self.core.ask(f"z0,{self.address:x},4")
                self.ebreaks.remove(self.address)
        self.address += width * (self.sbcs >> 16 & 1)

    def set_control(self, value):
        self.control = value & 3
        self.has_reset = bool(value & 2) or (self.has_reset and not value >> 28 & 1)
        if value & 2:
            self.core.halt()
            self.core.ask("qRcmd," + b"system_reset".hex())
            while self.core.number(f"p{PC:x}") != RESET_VECTOR:
                pass
        if value >> 31 and not self.is_halted:
            self.halt(cause=3)
        elif value >> 30 == 1 and self.is_halted:
            self.is_halted = False
            self.core.run()

    def read(self, register):
        if register == 0x3C:
            value = self.bus_data
            if self.sbcs >> 15 & 1:
                self.access_bus()
            return value
        if register == 0x11:
            return self.status()
        return {
            0x04: self.data,
            0x10: self.control,
            0x16: self.error << 8 | 1,
            0x38: 1 << 29 | self.sbcs | 32 << 5 | 7,
            0x39: self.address,
        }.get(register, 0)

    def write(self, register, value):
        if register == 0x04:
            self.data = value
        elif register == 0x10:
            self.set_control(value)
        elif register == 0x16:
            self.error &= ~(value >> 8)
        elif register == 0x17 and not self.error:
            self.access_register(value)
        elif register == 0x38:
            self.sbcs = value & 0x1F8000
        elif register == 0x39:
            self.address = value
            if self.sbcs >> 20 & 1:
                self.access_bus()
        elif register == 0x3C:
            self.access_bus(value)


class Tap:
    def __init__(self, module):
        self.module, self.state, self.clock = module, "reset", 0
        self.instruction, self.shifted, self.length, self.result = 1, 0, 1, 0

    def rise(self, tms, tdi):
        if self.state.startswith("shift"):
            self.shifted = self.shifted >> 1 | tdi << self.length - 1
        self.state = NEXT[self.state][tms]
        if self.state == "reset":
            self.instruction = 1
        elif self.state == "capture-ir":
            self.shifted, self.length = 1, 5
        elif self.state == "update-ir":
            self.instruction = self.shifted
        elif self.state == "capture-dr":
            registers = {1: (IDCODE, 32), 0x10: (0x71, 32), 0x11: (self.result, 41)}
            self.shifted, self.length = registers.get(self.instruction, (0, 1))
        elif self.state == "update-dr" and self.instruction == 0x11:
            register, operation = self.shifted >> 34, self.shifted & 3
            if operation == 1:
                self.result = register << 34 | self.module.read(register) << 2
            elif operation == 2:
                self.module.write(register, self.shifted >> 2 & 0xFFFFFFFF)

    def serve(self, commands):
        answers = bytearray()
        for command in commands:
            if 0x30 <= command <= 0x37:
                if command & 4 and not self.clock:
                    self.rise(command >> 1 & 1, command & 1)
                self.clock = command & 4
            elif command == ord("R"):
                answers.append(0x30 + (self.shifted & 1))
        return answers


def main():
    (stub, its_stub), (uart, its_uart) = socket.socketpair(), socket.socketpair()
    ends = [its_stub.fileno(), its_uart.fileno()]
    options = "-M virt -bios none -S -display none -monitor none -nic none -gdb chardev:g -serial chardev:u"
    devices = f"-chardev socket,id=g,fd={ends[0]} -chardev socket,id=u,fd={ends[1]}"
    qemu = subprocess.Popen(["qemu-system-riscv32", *options.split(), *devices.split()], pass_fds=ends)
    try:
        tap, listener = Tap(DebugModule(Core(stub))), socket.socket(socket.AF_UNIX)
        listener.bind("jtag")
        listener.listen()
        line, device = os.openpty()
        tty.setraw(device)
        os.symlink(os.ttyname(device), "console")
        print("ready", flush=True)
        probes = []
        while sys.stdin not in (ready := select.select([sys.stdin, listener, uart, line, *probes], [], [])[0]):
            for source in ready:
                if source is listener:
                    probes.append(listener.accept()[0])
                elif source is uart:
                    os.write(line, uart.recv(4096))
                elif source == line:
                    uart.sendall(os.read(line, 4096))
                else:
                    serve(tap, source, probes)
    finally:
        qemu.kill()


def serve(tap, probe, probes):
    try:
        commands = probe.recv(65536)
        probe.sendall(tap.serve(commands))
    except ConnectionError:
        commands = b""
    if not commands:
        probes.remove(probe)


main()
