package Regulation "Plants whose optimal feedback law is known. Needs no other library."
end Regulation;
