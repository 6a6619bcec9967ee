! The optional arguments of the operations that choose a device.
include "towline_call.inc"
type(tow_context), optional, intent(in) :: context
character(len=*), optional, intent(in) :: device
