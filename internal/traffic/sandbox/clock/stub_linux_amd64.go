package clock

// The places in the stub. The first three are addresses that differ in each process.
const (
	stubOffsetAddress    = 0x00 // of shared.offset
	stubRealClockGettime = 0x08
	stubRealGettimeofday = 0x10

	stubNow          = 0x18
	stubClockGettime = 0x4d
	stubGettimeofday = 0x79
	stubTime         = 0xa4
	stubRedo         = 0xb6
)

// stub is the code that is added to the vDSO. It follows the C calling convention, and runs at any address. To check
// the bytes against the comments, write them to a file and run: objdump -D -b binary -m i386:x86-64 -M intel FILE
var stub = []byte{
	// 0x18 now: reads the clock edi. Returns the moved seconds in rax, the nanoseconds in rdx, and the status in r8.
	0x18: 0x48, 0x83, 0xec, 0x18, //                   sub   rsp, 24          ; a timespec, and alignment
	0x48, 0x89, 0xe6, //                               mov   rsi, rsp
	0xff, 0x15, 0xe3, 0xff, 0xff, 0xff, //             call  [stubRealClockGettime]
	0x4c, 0x69, 0x04, 0x24, 0x00, 0xca, 0x9a, 0x3b, // imul  r8, [rsp], 1000000000
	0x4c, 0x03, 0x44, 0x24, 0x08, //                   add   r8, [rsp+8]      ; nanoseconds since 1970
	0x48, 0x83, 0xc4, 0x18, //                         add   rsp, 24
	0x48, 0x8b, 0x0d, 0xc3, 0xff, 0xff, 0xff, //       mov   rcx, [stubOffsetAddress]
	0x4c, 0x03, 0x01, //                               add   r8, [rcx]
	0x49, 0x90, //                                     xchg  rax, r8
	0x31, 0xd2, //                                     xor   edx, edx
	0xb9, 0x00, 0xca, 0x9a, 0x3b, //                   mov   ecx, 1000000000
	0x48, 0xf7, 0xf1, //                               div   rcx
	0xc3, //                                           ret

	// 0x4d clock_gettime(clock edi, timespec rsi)
	0x83, 0xff, 0x0b, //                   cmp    edi, 11
	0x77, 0x0a, //                         ja     0x5c
	0xb8, 0x21, 0x09, 0x00, 0x00, //       mov    eax, 0x921       ; a bit for each of wallClocks: 0, 5, 8 and 11
	0x0f, 0xa3, 0xf8, //                   bt     eax, edi
	0x72, 0x06, //                         jc     0x62
	0xff, 0x25, 0xa6, 0xff, 0xff, 0xff, // jmp    [stubRealClockGettime] ; 0x5c: any other clock
	0x56,                         //       push   rsi              ; 0x62
	0xe8, 0xb0, 0xff, 0xff, 0xff, //       call   now
	0x5e,             //                   pop    rsi
	0x45, 0x85, 0xc0, //                   test   r8d, r8d
	0x75, 0x07, //                         jnz    0x75
	0x48, 0x89, 0x06, //                   mov    [rsi], rax
	0x48, 0x89, 0x56, 0x08, //             mov    [rsi+8], rdx
	0x49, 0x63, 0xc0, //                   movsxd rax, r8d         ; 0x75
	0xc3, //                               ret

	// 0x79 gettimeofday(timeval rdi, timezone rsi)
	0x57,       //                         push  rdi
	0x31, 0xff, //                         xor   edi, edi
	0xff, 0x15, 0x8e, 0xff, 0xff, 0xff, // call  [stubRealGettimeofday] ; only for the timezone
	0x31, 0xff, //                         xor   edi, edi          ; CLOCK_REALTIME
	0xe8, 0x8f, 0xff, 0xff, 0xff, //       call  now
	0x5f,             //                   pop   rdi
	0x48, 0x85, 0xff, //                   test  rdi, rdi
	0x74, 0x12, //                         jz    0xa1
	0x48, 0x89, 0x07, //                   mov   [rdi], rax
	0x89, 0xd0, //                         mov   eax, edx
	0x31, 0xd2, //                         xor   edx, edx
	0xb9, 0xe8, 0x03, 0x00, 0x00, //       mov   ecx, 1000
	0xf7, 0xf1, //                         div   ecx
	0x48, 0x89, 0x47, 0x08, //             mov   [rdi+8], rax
	0x31, 0xc0, //                         xor   eax, eax          ; 0xa1
	0xc3, //                               ret

	// 0xa4 time(time_t rdi)
	0x57,       //                   push  rdi
	0x31, 0xff, //                   xor   edi, edi                ; CLOCK_REALTIME
	0xe8, 0x6c, 0xff, 0xff, 0xff, // call  now
	0x5f,             //             pop   rdi
	0x48, 0x85, 0xff, //             test  rdi, rdi
	0x74, 0x03, //                   jz    0xb5
	0x48, 0x89, 0x07, //             mov   [rdi], rax
	0xc3, //                         ret                           ; 0xb5

	// 0xb6 redo: makes a system call, and goes back to where the program made its own. The stack holds a redoFrame.
	0x0f, 0x05, // syscall
	0x5f,       // pop   rdi
	0x5e,       // pop   rsi
	0x5a,       // pop   rdx
	0x41, 0x5a, // pop   r10
	0x41, 0x58, // pop   r8
	0x41, 0x59, // pop   r9
	0x59,       // pop   rcx ; every system call leaves the return address in rcx
	0x5c,       // pop   rsp
	0xff, 0xe1, // jmp   rcx
}

// A redoFrame is what the stub's redo finds on the stack.
type redoFrame struct {
	Args   [6]uint64 // the program's own
	IP, SP uint64
}
