! The optional arguments of the procedures that factor a matrix.
include "towline_operation.inc"
character(len=*), optional, intent(in) :: precision, assume_a, triangle
