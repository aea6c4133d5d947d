<web-app xmlns="https://jakarta.ee/xml/ns/jakartaee" version="6.0" metadata-complete="true">
  <absolute-ordering/>

  <servlet><servlet-name>api</servlet-name><servlet-class>Api</servlet-class></servlet>
  <servlet-mapping>
    <servlet-name>api</servlet-name>
    <url-pattern>/transfers/*</url-pattern>
    <url-pattern>/ledger</url-pattern>
  </servlet-mapping>
  <servlet><servlet-name>accounts</servlet-name><servlet-class>Accounts</servlet-class></servlet>
  <servlet-mapping>
    <servlet-name>accounts</servlet-name>
    <url-pattern>/limit</url-pattern>
    <url-pattern>/notices</url-pattern>
    <url-pattern>/balances</url-pattern>
  </servlet-mapping>

  <security-constraint>
    <web-resource-collection>
      <web-resource-name>customers</web-resource-name>
      <url-pattern>/transfers/*</url-pattern>
      <url-pattern>/limit</url-pattern>
      <url-pattern>/notices</url-pattern>
    </web-resource-collection>
    <auth-constraint><role-name>customer</role-name></auth-constraint>
  </security-constraint>
  <security-constraint>
    <web-resource-collection>
      <web-resource-name>auditors</web-resource-name>
      <url-pattern>/ledger</url-pattern>
      <url-pattern>/balances</url-pattern>
    </web-resource-collection>
    <auth-constraint><role-name>${auditors}</role-name><role-name>manager</role-name></auth-constraint>
  </security-constraint>
  <login-config><auth-method>BASIC</auth-method><realm-name>Harbour Bank</realm-name></login-config>
  <security-role><role-name>customer</role-name></security-role>
  <security-role><role-name>manager</role-name></security-role>
</web-app>
