/* Towline.Native: the C ABI for C#. Structs travel by reference as the mirrors in Structs.cs, and
 * new handles arrive as SafeHandles. A call takes the number of one that it holds open. */
%module Native

%pragma(csharp) moduleclassmodifiers = "internal unsafe class"
%pragma(csharp) imclassclassmodifiers = "internal unsafe class"
%typemap(csclassmodifiers) SWIGTYPE, SWIGTYPE* "internal class"
%csconst(1);

%define PASS(PARAMETER, CSHARP, PREFIX...)
%typemap(ctype) PARAMETER "void*"
%typemap(in) PARAMETER "$1 = ($1_ltype)$input;"
%typemap(imtype) PARAMETER %{PREFIX CSHARP%}
%typemap(cstype) PARAMETER %{PREFIX CSHARP%}
%typemap(csin) PARAMETER %{PREFIX $csinput%}
%enddef

/* ---- Numbers and addresses ---- */

PASS(const void*, void*)
PASS(void* data, nint)
PASS(tow_fill, nint)
PASS(const int64_t*, long*)
PASS(int32_t*, int*)
PASS(int64_t* bytes, long, out)
PASS(tow_memory*, int*)

/* ---- Text, which is UTF-8 on every system ---- */

%typemap(imtype, out="global::System.IntPtr", inattributes="[global::System.Runtime.InteropServices.MarshalAs(global::System.Runtime.InteropServices.UnmanagedType.LPUTF8Str)]") const char* "string"
%typemap(ctype) const char* "const char*"
%typemap(out) const char* "$result = $1;"
%typemap(csout) const char* {
    return global::System.Runtime.InteropServices.Marshal.PtrToStringUTF8($imcall);
  }

/* ---- Structs ---- */

%define STRUCT(TYPE)
PASS(TYPE*, TYPE, ref)
PASS(const TYPE*, TYPE, in)
%enddef

STRUCT(tow_array)
STRUCT(tow_context_info)
STRUCT(tow_context_options)
STRUCT(tow_device_info)
STRUCT(tow_factorization_info)
STRUCT(tow_launch)
STRUCT(tow_options)
STRUCT(tow_report)

/* Arrays of structs. */
PASS(const tow_array* arguments, tow_array*)
PASS(const tow_array* arrays, tow_array*)
PASS(const tow_named_array*, tow_named_array*)

/* ---- Handles ---- */

%define HANDLE(TYPE, CSHARP)
PASS(TYPE, nint)
PASS(TYPE*, CSHARP, out)
%enddef

HANDLE(tow_buffer, BufferHandle)
HANDLE(tow_context, ContextHandle)
HANDLE(tow_factorization, FactorizationHandle)
HANDLE(tow_kernel, KernelHandle)
HANDLE(tow_operator, OperatorHandle)

/* Someone else owns this one. */
PASS(tow_context* previous, nint, out)

/* An array keeps its buffer's handle, and a second owner would free it early. */
%ignore tow_buffer_find;

%rename("$ignore", %$isclass) "";

%include "towline.i"
