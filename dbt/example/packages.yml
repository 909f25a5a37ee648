packages:
  - local: ../psi
