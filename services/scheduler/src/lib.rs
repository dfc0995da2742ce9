//! Puts what is due on the work stream.
