CREATE TABLE customers (email text, plan text);
\copy customers FROM 'customers.csv' (FORMAT csv, HEADER)
